package planning

import (
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"agentfleet/protocol"
)

// phrases are tried in order on a link's words, so a passive form comes before the active form that it contains.
var phrases = []struct {
	pattern *regexp.Regexp
	kind    protocol.LinkType
}{
	{regexp.MustCompile(`\b(?:not|non|un) ?block|^blocked$|\brelat|\bclon`), protocol.RelatesTo},
	{regexp.MustCompile(`depended|dependents|dependants|(?:dependency|prerequisite|predecessor) (?:of|for|to)|(?:required|needed) (?:by|for)|done before` +
		`|^successors?$|^precedes|dependencia (?:de|para)|(?:requerid|necesari|necessari)[oa] (?:por|para)|requise? par|benotigt von|voraussetzung fur` +
		`|wymagan\pL+ przez`), protocol.Blocks},
	{regexp.MustCompile(`depend|requires|^required$|^needs$|prerequisite|predecessor|done after|wait(?:s|ing) (?:on|for)|^follows` +
		`|hangt.* (?:ab|af)|abhangig|zalez|dipende|afhankelijk|зависит|依存|의존|依赖`), protocol.BlockedBy},
	{regexp.MustCompile(`(?:blo[ckq]|geblo).* (?:by|on|por|pel[oa]|par|von|durch|przez|da|door)\b|wird .*blockiert|blockedby|^blockers$` +
		`|блокируется|заблокирован|ブロックされ|차단됨|被.*阻`), protocol.BlockedBy},
	{regexp.MustCompile(`\bblo[ckq]|блокир|ブロック|차단|阻[止塞]`), protocol.Blocks},
	{regexp.MustCompile(`dupli.* (?:by|por|pel[oa]|par|durch|przez|da|door)\b|wird .*dupliziert|duplicatedby|дублируется`), protocol.DuplicatedBy},
	{regexp.MustCompile(`dupli|doublon|дубли|重複|중복|重复`), protocol.Duplicates},
}

// LinkType gives the meaning of the words that lead from a ticket to another, such as "is blocked by" or "depends on".
func LinkType(phrase string) protocol.LinkType {
	kind, known := recentPhrases.Get(phrase)
	if known {
		return kind
	}
	kind, text := protocol.RelatesTo, strings.NewReplacer("_", " ", "-", " ").Replace(unaccented(phrase))
	for _, p := range phrases {
		if p.pattern.MatchString(text) {
			kind = p.kind
			break
		}
	}
	recentPhrases.Add(phrase, kind)
	return kind
}

// recentPhrases saves matching again the few phrases that a site repeats in every ticket. Only a size of 0 is an error.
var recentPhrases, _ = lru.New[string, protocol.LinkType](256)

// JiraLink is one of a site's types of link. A CSV export gives only its name.
type JiraLink struct {
	Name    string `json:"name"`
	Inward  string `json:"inward"`
	Outward string `json:"outward"`
}

// Type gives the meaning of the link for the ticket that has it. The words that Jira shows decide, since a site may
// define a type in either direction. Without them, the type's name is taken for the outward words.
func (l JiraLink) Type(inward bool) protocol.LinkType {
	in, out := inverse(LinkType(l.Inward)), LinkType(l.Outward)
	switch {
	case l.Inward != "" && strings.EqualFold(l.Inward, l.Outward):
		// The same words in both directions do not say which ticket waits.
		out = protocol.RelatesTo
	case out != protocol.RelatesTo:
	case in != protocol.RelatesTo:
		out = in
	case plain(l.Name) == "ganttendtostart":
		out = protocol.Blocks
	default:
		out = LinkType(l.Name)
	}
	if inward {
		return inverse(out)
	}
	return out
}

func inverse(t protocol.LinkType) protocol.LinkType {
	switch t {
	case protocol.Blocks:
		return protocol.BlockedBy
	case protocol.BlockedBy:
		return protocol.Blocks
	case protocol.Duplicates:
		return protocol.DuplicatedBy
	case protocol.DuplicatedBy:
		return protocol.Duplicates
	default:
		return t
	}
}

var (
	linkWord    = regexp.MustCompile(`link|enlace|vincul|ligac|lien|verknupf|[lł]acze|powiaz|collegament|koppeling|связ|ссылк|リンク|링크|연결|链接`)
	inwardWord  = regexp.MustCompile(`inward|entra|intern[oae]|interior|dentro|eingehend|innen|przychodz|wewn|ingresso|inkomend|inwaarts|binnen|входящ|внутр|内|내부|내향|안쪽|인바운드|수신`)
	outwardWord = regexp.MustCompile(`outward|sali[de]|saida|sortant|extern[oae]|exterior|fuera|ausgehend|au(?:ß|ss)en|wychodz|zewn|uscita|uitgaand|buiten|исходящ|внешн|外|외부|외향|바깥|아웃바운드|발신`)
)

// jiraLinkColumn reads a header such as "Inward issue link (Blocks)", in any of Jira's languages.
func jiraLinkColumn(header string) (protocol.LinkType, bool) {
	before, name, found := strings.Cut(unaccented(header), "(")
	inward := inwardWord.MatchString(before)
	if !found || !linkWord.MatchString(before) || inward == outwardWord.MatchString(before) {
		return "", false
	}
	return JiraLink{Name: strings.TrimSuffix(name, ")")}.Type(inward), true
}

// DistinctLinks removes, in place, the links that repeat another, lack a key, or lead back to the ticket own.
func DistinctLinks(own string, links []protocol.Link) []protocol.Link {
	seen := map[protocol.Link]bool{}
	kept := links[:0]
	for _, link := range links {
		if id := (protocol.Link{Type: link.Type, Key: link.Key}); !seen[id] && link.Key != "" && link.Key != own {
			seen[id] = true
			kept = append(kept, link)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return kept
}
