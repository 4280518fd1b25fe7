package ticket

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"agentfleet/internal/ticket/wording"
	"agentfleet/protocol"
)

// field is one of a ticket's extra fields, as people see it in the tracker.
type field struct{ name, value string }

var (
	// metadataField matches the names of fields that say nothing about the work.
	metadataField = regexp.MustCompile(`(?i)(?:^|[ _.-])(?:ids?|uuid|rank|watchers?|votes|colou?r|avatar)$|(?-i:[a-z]Ids?$)|^(?:Σ|\[chart\]|id d(?:[aeou]|er) )` +
		`|^(?:self|creator|updated|last viewed|work ratio|log work|security level|development|status category changed` +
		`|project (?:name|type|lead|description|url)|observadores|seguidores|observateurs|obserwatorzy|beobachter|assignee email|assignees|iid|이슈 id|관찰자|ウォッチャー|наблюдатели)$`)
	// volatileField matches the names of fields that change with time, with a visit or with any comment.
	volatileField = regexp.MustCompile(`(?i)^(?:(?:date |last )?(?:updated|modified|changed)(?:[ _]?(?:at|on|by|date))?(?: \(utc\))?|last ?viewed|rev|watermark` +
		`|(?:authorized|revised) (?:date|as)|watches|workratio|statuscategorychangedate|aggregate\w+|(?:request )?participants.*|sla(?: .*)?|age|sentiment` +
		`|time (?:to|in|since) .*|days (?:since|in) .*|.*first response.*|last (?:public )?comment.*|(?:number of |# ?)comments|comments?[ _]?count` +
		`|actualizad[ao]|vist[ao] por última vez|última vista|mise? à jour|dernière consultation|dernier affichage|atualizad[ao](?:\(a\))?|última visualização` +
		`|zaktualizowan[eoy]|ostatnio (?:wyświetl|ogląd)\pL+|aktualisiert|zuletzt (?:angesehen|angezeigt)|rang|ranking|clasificación|classement|classificação` +
		`|votos|głosy|stimmen|aggiornat[oi]|bijgewerkt|обновлен[оа]|последний просмотр|更新日|最終閲覧日|업데이트|변경일|마지막으로 본 날짜|已更新|最近查看)$`)
	// machineValue matches Jira's rank, time in status and development summary, whatever their fields are called.
	machineValue = regexp.MustCompile(`^(?:\d\|[0-9a-z]+:[0-9a-z]*$|\d+_\*:\*_|\{\}$|\{(?:summaryBean|pullrequest|branch|repository|build)=)`)
	timestamp    = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*$`)
	// importantField matches the names of fields that come first in a prompt, so that the size limit does not cut them.
	importantField = regexp.MustCompile(`(?i)expected|actual|environment|points|estimate|\bdue\b|parent|epic|link|block|flagged|component|version|severity`)
)

// meaning is what the name of an extra field says about the field.
type meaning struct{ noise, important, criteria bool }

// meanings is a cache, because all the tickets of an export have the same few names.
var meanings, _ = lru.New[string, meaning](4096) // Only a size below one is an error.

func meaningOf(name string) meaning {
	m, cached := meanings.Get(name)
	if cached {
		return m
	}
	m = meaning{noise: metadataField.MatchString(name) || volatileField.MatchString(name), criteria: wording.Criteria.IsField(name)}
	m.important = m.criteria || importantField.MatchString(name) || wording.Steps.IsField(name)
	// The cache must keep alive neither a huge name nor a larger text that the name is part of.
	if len(name) <= maxNameBytes {
		meanings.Add(strings.Clone(name), m)
	}
	return m
}

// usefulFields lists the extra fields that have a value and describe the work. The important fields come first, and
// each group is sorted by name.
func usefulFields(t protocol.Ticket) []field {
	var first, rest []field
	for name, raw := range t.Fields {
		f := field{name: DisplayName(name), value: displayValue(raw)}
		switch named := meaningOf(f.name); {
		case blank(f.value) || named.noise || machineValue.MatchString(f.value):
		case strings.HasPrefix(f.name, "customfield_") && timestamp.MatchString(f.value):
			// An unnamed timestamp tells the reader nothing, and Jira sets one when the first comment is added.
		case strings.EqualFold(f.name, "parent") && strings.Trim(f.value, "0123456789") == "":
			// Jira's Parent column holds a database id. The parent's key and summary have their own columns.
		case named.important:
			first = append(first, f)
		default:
			rest = append(rest, f)
		}
	}
	byName := func(a, b field) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.name), strings.ToLower(b.name)), cmp.Compare(a.value, b.value), cmp.Compare(a.name, b.name))
	}
	slices.SortFunc(first, byName)
	slices.SortFunc(rest, byName)
	return slices.Concat(first, rest)
}

// customFieldWords are what Jira's tables put before the name of a custom field, in each language.
var customFieldWords = []string{
	"custom field", "campo personalizado", "campos personalizados", "champ personnalisé", "champs personnalisés", "pole niestandardowe",
	"pola niestandardowe", "pole własne", "benutzerdefiniertes feld", "benutzerdefinierte felder", "campo personalizzato", "campi personalizzati",
	"aangepast veld", "aangepaste velden", "пользовательское поле", "настраиваемое поле", "カスタムフィールド", "カスタム フィールド",
	"사용자 정의 필드", "사용자정의 필드", "사용자 지정 필드", "自定义字段", "自定义域",
}

// DisplayName takes "Story Points" out of Jira's "Custom field (Story Points)".
func DisplayName(name string) string {
	for _, brackets := range [][2]string{{"(", ")"}, {"（", "）"}} {
		if prefix, inner, found := strings.Cut(name, brackets[0]); found && slices.Contains(customFieldWords, Fold(prefix)) {
			return strings.TrimSuffix(inner, brackets[1])
		}
	}
	return name
}

func displayValue(raw json.RawMessage) string {
	// Most values are short texts with no escapes, and an import reads millions of them.
	if len(raw) > 1 && raw[0] == '"' && raw[len(raw)-1] == '"' && !bytes.Contains(raw, []byte{'\\'}) {
		return string(raw[1 : len(raw)-1])
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var list []string
	if json.Unmarshal(raw, &list) == nil {
		return strings.Join(list, ", ")
	}
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil || compact.String() == "{}" {
		return ""
	}
	return compact.String()
}

// Items gives the items of a JSON array. Any other value is its own only item.
func Items(raw json.RawMessage) (items []json.RawMessage) {
	if !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("[")) || json.Unmarshal(raw, &items) != nil {
		return []json.RawMessage{raw}
	}
	return items
}
