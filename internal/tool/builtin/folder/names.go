package folder

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Hidden reports whether a path is hidden by its name alone, whatever git says.
func Hidden(name string) bool {
	parent := ""
	for part := range strings.SplitSeq(fold(name), "/") {
		if part == ".git" || part == ".agentfleet" || isEnvFile(part) || holdsCredentials(parent, part) {
			return true
		}
		parent = part
	}
	return false
}

var (
	// credentialNames are the files and folders in which programs keep credentials. Some are known by their parent folder.
	credentialNames = setOf(`
		agentfleet.yaml agentfleet.yml
		.ssh .gnupg .password-store .aws .azure .oci .kube kubeconfig .docker/config.json .dockercfg .dockerconfigjson containers/auth.json
		.config/gcloud .config/gh .config/hub .config/glab-cli .config/doctl .config/rclone .config/op .config/sops rclone.conf
		.netrc _netrc .authinfo .git-credentials git/credentials .htpasswd .vault-token .s3cfg .boto .databrickscfg
		.npmrc .yarnrc.yml .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml .composer/auth.json
		.m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .terraformrc credentials.tfrc.json
		.pgpass pgpass.conf .my.cnf .mylogin.cnf
		credentials.json .credentials.json application_default_credentials.json service-account.json client_secret.json
		.secrets secrets.yaml secrets.yml secrets.json secrets.toml
		.bash_history .zsh_history .python_history .psql_history .mysql_history`)
	keyEndings = setOf(`.pem .key .p8 .p12 .pfx .ppk .jks .keystore .keytab .kdbx .creds .nk .ovpn .kubeconfig .tfstate`)
	// copyEndings are added to the name of a backup, which is as secret as its original.
	copyEndings = setOf(`.bak .backup .old .orig .save`)
	sshKeys     = []string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func holdsCredentials(parent, name string) bool {
	if name = strings.TrimSuffix(name, "~"); copyEndings[path.Ext(name)] {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	isSSHKey := slices.ContainsFunc(sshKeys, func(key string) bool { return strings.HasPrefix(name, key) }) && path.Ext(name) == ""
	return isSSHKey || credentialNames[name] || credentialNames[parent+"/"+name] || keyEndings[path.Ext(name)]
}

var templateEndings = []string{".example", ".sample", ".template", ".dist"}

func isEnvFile(name string) bool {
	if rest, found := strings.CutPrefix(name, ".env"); found && (rest == "" || rest == "rc" || strings.ContainsAny(rest[:1], ".-_~")) {
		return !slices.Contains(templateEndings, path.Ext(name))
	}
	return strings.HasSuffix(name, ".env") && !slices.Contains(templateEndings, "."+strings.TrimSuffix(name, ".env"))
}

// fold gives one spelling to all the paths that macOS or Windows treat as equal.
func fold(name string) string {
	parts := strings.Split(strings.Map(foldLetter, name), "/")
	for i, part := range parts {
		part, _, _ = strings.Cut(part, ":")
		parts[i] = strings.TrimRight(part, ". ")
	}
	return strings.Join(parts, "/")
}

func foldLetter(r rune) rune {
	if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
		return -1
	}
	return unicode.ToLower(unicode.ToUpper(r))
}
