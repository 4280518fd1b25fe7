package redis

import (
	"reflect"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]target{
		"redis://cache":                 {address: "cache:6379"},
		"REDIS://cache:7000/":           {address: "cache:7000"},
		"redis://me:p%2Fw@d@[::1]:70/2": {address: "[::1]:70", login: login{"me", "p/w@d"}, database: 2},
		"redis+sentinel://:pw@a,b:1,[::1]/main/4": {
			sentinels: []string{"a:26379", "b:1", "[::1]:26379"}, name: "main", database: 4,
			login: login{"", "pw"}, sentinelLogin: login{"", "pw"},
		},
		"redis+sentinel://a/main?sentinel_username=watch&sentinel_password=p%26w": {
			sentinels: []string{"a:26379"}, name: "main", sentinelLogin: login{"watch", "p&w"},
		},
	} {
		if got, err := parseTarget(Config{URL: " " + url + "\n"}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, %v; want %#v", url, got, err, want)
		}
	}
}

func TestMalformedURLsAreNotQuoted(t *testing.T) {
	for _, url := range []string{
		"", "s3cret", "cache:6379", "http://:s3cret@cache", "redis://", "redis://:s3cret@", "redis://:6379", "redis://me:s3cret",
		"redis://s3cret@cache", "redis://:s3cret%zz@cache", "redis://me:1/s3cret@cache", "redis://me:1?s3cret@cache", "redis://me:1#s3cret@cache",
		"redis://a,b", "redis://cache/s3cret", "redis://cache/-1", "redis://cache?password=s3cret",
		"redis+sentinel://:s3cret@a", "redis+sentinel://a,,b/main", "redis+sentinel://me:1/s3cret@a/main",
	} {
		if _, err := parseTarget(Config{URL: url}); err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), "redis.url") {
			t.Errorf("%q: got %v", url, err)
		}
	}
}
