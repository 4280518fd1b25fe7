package wording

var german = language{
	letters: "äöüß",
	common: `ich wir man er sie es sich mein meine unser unsere ihre seine ist sind war wird werden wurde sein hat haben kann können gibt
		mit ohne auf aus bei beim nach vor über unter zwischen seit bis um an am als wie aber oder dass damit weil wo was schon sehr mehr auch nur noch
		jede jeder jedes je pro alle diese dieser dieses kein keine einen einem einer eines vom zum zur
		möchte möchten will brauchen braucht hinzufügen erstellen anzeigen angezeigt entfernen löschen senden exportieren drucken einbauen
		benutzer nutzer kunde kunden seite schaltfläche datei liste bestellung bestellungen bericht daten feld passwort
		rechnung rechnungen fehlt stürzt ab jetzt gestern heute immer manchmal zwei`,
	endings: `ung ungen keit heit lich liche lichen isch ieren iert chen schen igt ßen`,
	generic: `der die das den dem des ein eine und von für zu in im nicht etwas einige diverse diverses verschiedene verschiedenes sonstiges neu neue neues allgemein
		beheben fixen korrigieren korrektur korrekturen fehler fehlerbehebung problem probleme aktualisieren aktualisierung
		änderung änderungen ändern verbesserung verbesserungen verbessern anpassung anpassungen anpassen aufräumen sachen dinge kram aufgabe aufgaben
		testen prüfen geht funktioniert kaputt kleine kleinere kleinigkeiten`,

	criteriaNames: `akzeptanzkriterien|akzeptanzkriterium|abnahmekriterien|abnahmekriterium|erfolgskriterien|annahmekriterien|akzeptanztests|abnahmebedingungen,
		akzeptanz|abnahme kriterien, erwartetes|erwartete|gewünschtes|soll ergebnis|ergebnisse|verhalten|resultat|zustand, sollzustand|sollverhalten`,
	criteriaHeadings: `ak|aks, kriterien|kriterium, abnahme, anforderungen, erwartet|erwartung|soll, testfälle`,
	criteriaLeads:    `fertig|erledigt|abgeschlossen wenn|sobald, erwartetes ergebnis|verhalten`,
	stepsNames:       `schritte zum|zur|zu reproduzieren|reproduktion|nachstellen|nachstellung|nachvollziehen, reproduktionsschritte|nachstellschritte`,
	stepsHeadings:    `schritt|schritte|reproduktion|reproduzieren|nachstellen|nachstellung|vorgehen|vorgehensweise`,
	stepsLeads:       `zum reproduzieren|nachstellen, reproduzierbar mit|durch|über`,
	otherHeadings: `hinweis|hinweise|notizen|anmerkungen|kontext|hintergrund|beschreibung|umgebung|anhänge|abhängigkeiten, ist zustand?,
		tatsächliches|aktuelles ergebnis|verhalten, weitere informationen, offene fragen`,
	fillers:        `und|aber|von|ja|nein|keine|offen|folgt|folgen|noch|szenario|erledigt|entfällt, k a`,
	negations:      `kein|keine|nicht|ohne|fehlt|fehlen|braucht|ergänzen`,
	checklists:     `checkliste|prüfliste`,
	progressFields: `fortschritt|prozent|datum|anzahl|vorlage|erfüllt`,

	given: `angenommen|vorausgesetzt, gegeben sei|seien|ist|sind?`, when: `wenn|sobald`, then: `dann`,
	expectations: `sollte|sollten|soll|sollen|müsste|müssten|muss|erwarte|statt|anstatt|anstelle, erwartet wird|wäre`,
	chores:       `behoben|geprüft|untersucht|gefixt`,
	triggers:     `beim|nachdem|falls, nach dem?`,
	actions: `klick|klicke|klicken|klickt|drücke|drücken|drückt|öffne|öffnen|öffnet|wähle|wählen|auswählen|eingeben|eingebe|speichere|speichern,
		starte|starten|ausführen|aufrufen|aufrufe|hochladen|versuche, ich|man auf|den|die|das|eine|einen|ein|im|in`,
	narrators: `ich`,
	failures:  `fehlgeschlagen|fehlschlag|schlägt|scheitert`,

	undecided:      `noch zu klären|definieren|bestimmen|entscheiden, noch festzulegen|abzustimmen, wird|muss noch geklärt|festgelegt|definiert`,
	undecidedAtEnd: `noch offen|unklar`,
	mentions:       `zeigt|angezeigt|erscheint|erscheinen|zeichen|umlaute|kodierung|rechnung|rechnungen|bestellung`,

	bugTypes:  `fehler|defekt|programmfehler|softwarefehler|fehlerbericht`,
	epicTypes: `epos`, subtaskTypes: `unteraufgabe|teilaufgabe|untervorgang`,
	nobody:  `nicht zugewiesen|zugeordnet, niemand|keiner|unzugewiesen, kein bearbeiter`,
	blocked: `blockiert|geblockt|angehalten|pausiert|zurückgestellt, auf eis`, flagFields: `markiert|gekennzeichnet|kennzeichnung|blockiert`,
	impediment: `hindernis`, yes: `ja`,
}
