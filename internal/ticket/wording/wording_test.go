package wording_test

import (
	"testing"

	"agentfleet/internal/ticket/wording"
)

func check(t *testing.T, is func(string) bool, want bool, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if is(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func TestCriteria(t *testing.T) {
	has := func(raw string) bool {
		text := wording.Read(raw)
		return text.Has(wording.Criteria) || text.HasChecklist() || text.HasScenario()
	}
	check(t, has, true,
		"h3. Acceptance criteria\n* One row each",
		"## Acceptance Criteria\r\n- One row each",
		"*Acceptance criteria:* one row each",
		"**Acceptance\u00a0criteria (ACs)**\u00a0\nOne row each",
		"### 2.1 ✔️ Acceptance criteria 🎯\nOne row each",
		"## :dart: Acceptance criteria\nOne row each",
		"II. ACCEPTANCE CRITERIA FOR THE EXPORT\nOne row each",
		"h2. {color:#00875a}+Acceptance criteria+{color}\n# One row each",
		"{panel:title=AC|borderStyle=solid}\nOne row each\n{panel}",
		"{panel:bgColor=#deebff}\n*AC*\nOne row each\n{panel}",
		"<h3>AC</h3><ul><li>One row each</li></ul>",
		"||Acceptance criteria|One row each|",
		"Here are the acceptance criteria:\nOne row each",
		"No login is needed. Acceptance criteria: no row is left out",
		"It does not work offline, acceptance criteria: one row each",
		"## Acceptance criteria\n## Scenario 1\nOne row each",
		"## Acceptance criteria\n### Large files\nOne row each",
		"## Acceptance criteria\n- [admin] sees all rows",
		"A stray <!-- in the text\nAC: one row each",
		"Expected: 200", "AC1: one row each", "AC-2 - one row each", "Definition of Done\nOne row each", "Done when the file opens in Excel.",
		"- [ ] One row each", "1. [x] One row each",
		"Given two orders\nWhen I export\nThen there are two rows",
		"Given two orders, then there are two rows.",
		"As a buyer I export GIVEN two orders THEN two rows",
		"*When* I export\n*Then* a file is saved",
		"Criterios de aceptacion:\n- Una fila por pedido", "CRITERIOS ACEPTACIÓN (CA)\nUna fila por pedido",
		"Criterios de aceptacio\u0301n\nUna fila por pedido", "Dada una cesta vacía entonces no hay filas",
		"Critérios de aceite\nUma linha por pedido", "```\nDado que há dois pedidos\nQuando exporto\nEntao vejo duas linhas\n```",
		"Critères d’acceptation\u202f:\n- Une ligne par commande", "Étant donné deux commandes, alors il y a deux lignes", "Resultat attendu : un fichier",
		"Akzeptanzkriterien (AK):\n- Eine Zeile je Bestellung", "Angenommen es gibt zwei Bestellungen\nDann sehe ich zwei Zeilen", "Soll-Verhalten: eine Datei",
		"Kryteria akceptacji\nJeden wiersz", "Zakladajac, ze sa dwa zamowienia\nWtedy plik ma dwa wiersze", "Oczekiwany rezultat: plik",
	)
	check(t, has, false,
		"h3. Acceptance criteria\n* ", "Acceptance criteria: n/a", "Acceptance criteria: 0/3", "Acceptance criteria (AC):",
		"h3. Acceptance criteria\n\nh3. Notes\nAsk finance.",
		"## Acceptance criteria\n\n## Who to ask\nFinance.",
		"{panel:title=Acceptance criteria|borderStyle=solid}\n{panel}",
		"*Acceptance criteria:*\n*Notes:* ask finance.",
		"## Acceptance criteria\n<!-- What must hold?\nList it here. -->\n- [ ] ",
		"## Acceptance criteria\n- [ ] Criterion 1\n- [ ] Criterion 2",
		"Acceptance criteria\n[Describe what must hold]",
		"AC:\nGiven <context>\nWhen <action>\nThen <outcome>",
		"Critères d'acceptation : à définir", "Kryteria akceptacji: brak", "Akzeptanzkriterien:\nAK1:\nAngenommen\nWenn\nDann",
		"We still need acceptance criteria for this.", "Acceptance criteria are missing.", "Faltan los criterios de aceptación",
		"This has no acceptance criteria\nand needs some by Friday.",
		"Deploy it to the acceptance environment first.", "The requirements came from finance.",
		"Given the low use, we could hide it and then remove it.",
		"Dados do cliente ficam na tela.",
	)
}

func TestSteps(t *testing.T) {
	has := func(raw string) bool {
		text := wording.Read(raw)
		return text.Has(wording.Steps) || text.ShowsSteps() || wording.NameFailingTest(wording.Text{}, text)
	}
	check(t, has, true,
		"**Steps to Reproduce (STR)**\nExport an empty list", "To reproduce, export an empty list.", "Steps to reproduce:\nNo filter, export",
		"1) Orders\n2) Export", "# Orders\n# Export", "1- Pedidos\n2- Exportar", "Go there: 1. orders 2. export",
		"Pasos para reproducir el error\nExportar sin filas", "Passo a passo:\nExportar sem linhas", "Etapes de reproduction\nExporter sans ligne",
		"Schritte zum Reproduzieren:\nLeere Liste exportieren", "Kroki do odtworzenia\nEksport pustej listy",
		"```\n$ shop export\npanic\n```", "shop export --all", "[shop]$ export", "It breaks under `npm run build`.",
		"OrderExportTest fails on main.", "test_export_rows is flaky",
		"When I copy an order to another shop then its total is lost.",
		"Open the orders page, click Export.",
		"Al pulsar Exportar en la lista de pedidos sale una página en blanco.",
		"Wenn ich auf Exportieren klicke, bleibt die Seite leer.",
	)
	check(t, has, false,
		"The export has been empty since Monday.", "The app sometimes crashes when saving a large file.",
		"We have not been able to reproduce the crash.", "There are no steps to reproduce it yet.", "Next steps: ask finance",
		"Steps to reproduce:\n1.\n2.\nExpected result:\nActual result: an empty file",
		"# Steps to reproduce\n# Expected result\n# Notes", "# Trouble\nIt is empty.\n# Since\nMonday",
		"java.io.IOException: closed\n\tat shop.Export.run(Export.java:12)",
	)
}

func TestExpectedResultInProse(t *testing.T) {
	says := func(raw string) bool { return wording.Read(raw).SaysExpected() }
	check(t, says, true, "It should list every order.", "It gives 3 rows instead of four rows.", "Debería salir un archivo.", "Plik powinien mieć nagłówek.")
	check(t, says, false, "The file is empty.", "This should be fixed soon.", `It says "name should be set".`, "{code}\nx should equal y\n{code}")
}

func TestMarker(t *testing.T) {
	for text, want := range map[string]string{
		"Columns: TBD": "TBD", "The limit is tbc.": "tbc", "Rows (TODO: ask finance)": "TODO", "- **TODO:** pick a format": "TODO",
		"At most ??? rows": "???", "The format is to be decided by finance": "to be decided", "Format: to be determined": "to be determined",
		"Formato: por definir": "por definir", "Prazo a definir.": "a definir", "Format : à préciser": "à préciser",
		"Das Format ist noch zu klären": "noch zu klären", "Format do ustalenia": "do ustalenia",

		"Sort the TODO list": "", "Todo: pedidos y facturas": "", "El botón BORRAR TODO: no responde": "", "TODO:\n- rows\n- columns": "",
		"{code}\nx = 1 // TODO: remove\n{code}": "", "```\nTBD\n```": "", "Remove `TODO: later`": "", "// FIXME: slow": "",
		`The cell says "TBD"`: "", "See TBD-12": "", "https://example.com/tbd": "", "3 libshop 0x0001 ??? + 12": "",
		"Names show as ??? in Excel": "", "Why is it slow???": "", "The limit needs to be defined in the settings.": "",
		"Vamos a definir el formato": "",
	} {
		if got := wording.Read(text).Marker(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestKnownLanguages(t *testing.T) {
	const trace = "\njava.io.IOException: the file is not open and cannot be written to\n\tat shop.Export.run(Export.java:12)"
	known := func(description string) bool { return wording.Known(wording.Read("CSV"), wording.Read(description)) }
	check(t, known, true,
		"", "Webhooks", "Add dark mode.", "Rotate staging certificates", "Pagination for audit trail", "One invoice per tenant",
		"Ask Jiří and Søren about the export.", `The label "注文" is cut off.`, "EXPORT ALL ORDERS AS A SPREADSHEET", "It crashes."+trace,
		"Exportar pedidos", "La contraseña caduca demasiado pronto.", "Relatório mensal de vendas", "Nao consigo salvar o pedido",
		"Ajouter un filtre par date.", "L'export des factures est très lent", "Rechnungen als PDF exportieren", "Der Export bricht ab.",
		"Eksport faktur do PDF", "Wyszukiwarka zwraca złe wyniki", "Export the orders.\nLos pedidos salen en una hoja de cálculo.",
	)
	for _, text := range []string{
		"Il pulsante di export non funziona", "Come cliente voglio scaricare la fattura.\nCondizioni:\n- una riga per ordine",
		"De export is te traag voor grote klanten", "Exporten är för långsam", "Eksporten virker ikke", "Vienti ei toimi",
		"Export objednávek nefunguje", "Siparişler dışa aktarılamıyor", "Az export nem működik",
		"Com a client vull exportar les comandes", "El botó de la pàgina no funciona", "Exportul nu merge pentru clienti",
		"Tombol export tidak muncul di dashboard", "Không thể xuất đơn hàng", "Watumiaji wanataka kupakua maagizo yao yote kila mwezi",
		"Не работает export в CSV", "Η εξαγωγή αποτυγχάνει", "export ボタンが動かない", "주문 export 실패", "导出订单时 timeout",
		"The server said that the file is not open and that it cannot be written to.\nQuesto succede dopo ogni export",
	} {
		check(t, known, false, text, text+trace, text+"\n```\nif the file is not open then return an error to the user\n```")
	}
}

func TestNames(t *testing.T) {
	check(t, wording.IsBug, true, "Bug", "🐛 bug", "type::bug", "Production Bug", "Defeito", "Anomalie", "Fehler", "Blad", "BŁĄD W PROGRAMIE")
	check(t, wording.IsBug, false, "", "Story", "Bug bash", "error-handling")
	check(t, wording.MayBeEpicOrSubtask, true, "Epic", "EPICA", "Épopée", "Epik", "Sub-tarefa", "Sous-tache", "QA Sub-task", "Deeltaak", "Sotto-attività", "Эпик", "サブタスク")
	check(t, wording.MayBeEpicOrSubtask, false, "", "Story", "Tâche", "Spike", "Product Backlog Item")
	check(t, wording.IsNobody, true, "", " - ", "Unassigned", "Sin asignar", "Nao atribuido", "Non attribué", "Nicht zugewiesen", "Nieprzypisane")
	check(t, wording.IsNobody, false, "dev-1", "none-ops", "開発")
	check(t, wording.IsBlocked, true, "⛔ Blocked", "on-hold", "status: blocked", "Blocked / waiting", "Bloqueada", "Impedido", "Bloque", "Blockiert", "Wstrzymane")
	check(t, wording.IsBlocked, false, "", "Unblocked", "Not blocked", "blocked-users", "Blocker", "En attente")
	check(t, wording.Criteria.IsField, true,
		"Acceptance Criteria (AC)", "acceptance_criteria", "Microsoft.VSTS.Common.AcceptanceCriteria", "DoD", "Criterios Aceptacion", "Smart Checklist", "Eigenes Feld (AK)")
	check(t, wording.Criteria.IsField, false, "Checklist Progress", "Checklist Completed", "Acceptance date", "Expected start", "Acceptance criteria met")
	check(t, func(value string) bool { return wording.Read(value).Filled() }, false, "0.0", "0/3", "Checklist: 2/5", "40%", "1 of 3 done", "Not completed", "-", "TBD")
	generic := func(title string) bool { return wording.Read(title).Generic() }
	check(t, generic, true, "Fix stuff", "Arreglar errores", "Correções gerais", "Corrections diverses", "Diverse Anpassungen", "Drobne poprawki")
	check(t, generic, false, "Fix error 502", "Arreglar la exportación", "Fehler im Export")
}
