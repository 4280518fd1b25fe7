package meeting

import (
	"strings"
	"testing"
)

func TestPrioritiesAreInOrder(t *testing.T) {
	for _, scale := range []string{
		"Highest|High|Medium|Low|Lowest", "Blocker|Critical|Major|Minor|Trivial", "Urgent|High|No priority|Low", "Very High|High||Low|Very low",
		"P0|P1|P2|P3|P4", "1|2|3|4", "1 - Critical|2 - High|3 - Medium|4 - Low", "Must have|Should have|Could have", "🔥 urgent|Not urgent",
		"Más alta|Alta|Media|Baja|Más baja", "Altíssima|Alta|Média|Baixa|Muito baixa", "La plus élevée|Élevée|Moyenne|Basse|La plus basse",
		"Höchste|Hoch|Mittel|Niedrig|Niedrigste", "Najwyższy|Wysoki|Średni|Niski|Najniższy", "Bloquant|Critique|Majeur|Mineur", "High|보통|Low",
	} {
		names := strings.Split(scale, "|")
		for i, name := range names[1:] {
			if priorityWeight(names[i]) <= priorityWeight(name) {
				t.Errorf("%q does not outrank %q", names[i], name)
			}
		}
	}
}
