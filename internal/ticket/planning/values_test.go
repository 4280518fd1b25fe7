package planning_test

import (
	"testing"

	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

func TestDay(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-31": {
			"2026-03-31", "2026/3/31", "2026-03-31T23:30:00.000-0500", "2026-03-31 08:00:00", "20260331", "2026年3月31日", "2026. 3. 31.", "26. 3. 31. 오후 3:25",
			"31/Mar/26 3:25 PM", "31/mars/26 15:25", "31/Mär/26", "31/3월/26 3:25 오후", "31/三月/26 3:25 下午", "31/мар/26", "31-Mar-2026", "31MAR2026",
			"Tue, 31 Mar 2026 00:00:00 +0000", "Tue Mar 31 2026 05:00:00 GMT+0000 (GMT)", "Tue Mar 31 05:00:00 UTC 2026", "March 31st, 2026",
			"31 de março de 2026", "31. März 2026", "2026-Mar-31", "31.03.2026", "31. 3. 2026", "31.3.26 10:00", "31/03/2026", "3/31/26 3:25 PM",
			"03-31-2026", "46112", "46112.75", " 2026-03-31 ",
		},
		"2026-04-03": {"03.04.2026", "03/abr./26 9:00 a. m.", "03/kwi/26", "Apr 3, 2026"},
		"2026-04-07": {"mar., 7 abr. 2026"},
		"2026-04-04": {"04/04/2026"},
		"": {
			"", "soon", "03/04/2026", "3-4-26", "31/02/2026", "2026-13-01", "Q3 2026", "March 2026", "31 March", "2026", "7", "1.2.3", "0001-01-01T00:00:00Z",
			"31/Xyz/26", "99999999999999999999 Mar 2026",
		},
	} {
		for _, text := range texts {
			if got := planning.Day(text); got != want {
				t.Errorf("%q: got %q, want %q", text, got, want)
			}
		}
	}
}

func TestPoints(t *testing.T) {
	for text, want := range map[string]float64{"3": 3, " 3.0 ": 3, "0": 0, "2,5": 2.5, ".5": 0.5, "½": 0.5, "1½": 1.5, "5 pts": 5, "8SP": 8, "1.5E+00": 1.5, "１３": 13} {
		if got := planning.Points(text); got == nil || *got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"", "?", "-1", "NaN", "Inf", "1e999", "0x10", "XL", "3h", "3-5", "1,000", "12345678901"} {
		if got := planning.Points(text); got != nil {
			t.Errorf("%q: got %v", text, *got)
		}
	}
}

func TestDone(t *testing.T) {
	for progress, want := range map[planning.Progress]bool{
		{Status: "Deploy", Category: "done"}:                             true,
		{Status: "Deploy", Category: "Terminé(e)"}:                       true,
		{Status: "Deploy", Category: "완료"}:                               true,
		{Status: "Deploy", Resolution: "Won't Do"}:                       true,
		{Status: "Deploy", Category: "No Category", Resolution: "Fixed"}: true,
		{Status: "Done", Resolution: "Unresolved"}:                       true,
		{Status: "CONCLUIDO"}:                                            true,
		{Status: "Deploy"}:                                               false,
		{Status: "Not done"}:                                             false,
		{Status: "Done", Category: "indeterminate"}:                      false,
		{Status: "Deploy", Category: "In Progress", Resolution: "Fixed"}: false,
		{Status: "Reopened", Resolution: "Fixed"}:                        false,
		{Status: "Review", Resolution: "Unresolved"}:                     false,
		{Status: "Prüfung", Resolution: "Nicht erledigt"}:                false,
		{Status: "Revisión", Resolution: "Sin resolver"}:                 false,
		{Status: "Review", Resolution: "-"}:                              false,
		{}:                                                               false,
	} {
		if progress.Done() != want {
			t.Errorf("%+v: want %t", progress, want)
		}
	}
}

func TestLinkTypesKeepTheirOwnNames(t *testing.T) {
	for _, kind := range []protocol.LinkType{protocol.BlockedBy, protocol.Blocks, protocol.Duplicates, protocol.DuplicatedBy, protocol.RelatesTo} {
		if got := planning.LinkType(string(kind)); got != kind {
			t.Errorf("%s became %s", kind, got)
		}
	}
}

func TestJiraLinkTypes(t *testing.T) {
	type directions struct{ inward, outward protocol.LinkType }
	blocks, waits := directions{protocol.BlockedBy, protocol.Blocks}, directions{protocol.Blocks, protocol.BlockedBy}
	relates := directions{protocol.RelatesTo, protocol.RelatesTo}
	for link, want := range map[planning.JiraLink]directions{
		{Name: "Blocks", Inward: "is blocked by", Outward: "blocks"}:                      blocks,
		{Name: "Blocks", Inward: "wird blockiert von", Outward: "blockiert"}:              blocks,
		{Name: "Bloqueo", Inward: "está bloqueada por", Outward: "bloquea a"}:             blocks,
		{Name: "Blocage", Inward: "est bloqué par", Outward: "bloque"}:                    blocks,
		{Name: "Blokada", Inward: "jest blokowane przez", Outward: "blokuje"}:             blocks,
		{Name: "Blocks", Inward: "estetään", Outward: "estää"}:                            blocks,
		{Name: "Order", Inward: "has to be done after", Outward: "has to be done before"}: blocks,
		{Name: "Blocker"}:            blocks,
		{Name: "Gantt End to Start"}: blocks,
		{Name: "Dependency", Inward: "depends on", Outward: "is depended on by"}: blocks,
		{Name: "Dependency", Inward: "is depended on by", Outward: "depends on"}: waits,
		{Name: "Blocks", Inward: "blocks", Outward: "is blocked by"}:             waits,
		{Name: "Required", Inward: "is required by", Outward: "requires"}:        waits,
		{Name: "Depends"}: waits,
		{Name: "Duplicate", Inward: "is duplicated by", Outward: "duplicates"}: {protocol.DuplicatedBy, protocol.Duplicates},
		{Name: "Dependent", Inward: "Dependent", Outward: "Dependent"}:         relates,
		{Name: "Cloners", Inward: "is cloned by", Outward: "clones"}:           relates,
		{Name: "Problem/Incident", Inward: "is caused by", Outward: "causes"}:  relates,
	} {
		if got := (directions{link.Type(true), link.Type(false)}); got != want {
			t.Errorf("%+v: got %v, want %v", link, got, want)
		}
	}
}

func TestRoleOf(t *testing.T) {
	for want, names := range map[planning.Role][]string{
		"blocked_by": {
			"Inward issue link (Blocks)", "Outward issue link (Depends)", "Enlace de incidencia entrante (Blocks)", "Lien de ticket entrant (Bloque)",
			"Eingehende Vorgangsverknüpfung (Blocks)", "内向きの課題リンク (Blocks)", "Depends on", "blockedBy", "BLOCKED_BY",
		},
		"blocks":     {"Outward issue link (Blocks)", "Link de item externo (Bloqueia)", "Ausgehende Vorgangsverknüpfung (Blocks)", "외부 이슈 링크 (Blocks)"},
		"relates_to": {"Inward issue link (Cloners)", "Related to"},
		"points":     {"Custom field (Story Points)", "Benutzerdefinierte Felder (Story point estimate)", "自定义字段(Story Points)", "story_points"},
		"":           {"Parent summary", "Original estimate", "Custom field (Resolution)", "Custom field (Done)", "Link (design)", "Blocked"},
	} {
		for _, name := range names {
			if got := planning.RoleOf(name); got != want {
				t.Errorf("%q: got %q, want %q", name, got, want)
			}
		}
	}
}
