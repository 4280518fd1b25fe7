package planning

// Progress is what a source says about how far a ticket is. Any part may be empty.
type Progress struct {
	Status string
	// Category is the key or the name of the status's category.
	Category string
	// Resolution is the name of the resolution, or the date on which the ticket got one.
	Resolution string
}

// Done reports whether the work is finished. The category decides, as it does on the tracker's board. A resolution
// comes second, because many workflows leave it set on a ticket that is reopened. The status's name comes last.
func (p Progress) Done() bool {
	if p.Category != "" {
		if category := plain(p.Category); finished[category] || open[category] {
			return finished[category]
		}
	}
	if p.Resolution != "" && !nothing.has(p.Resolution) && !unresolved.has(p.Resolution) && !open.has(p.Resolution) {
		return !open.has(p.Status)
	}
	return finished.has(p.Status)
}

// The lists go by language: English, Spanish, Portuguese, French, German, Polish, Italian, Dutch, Russian, Japanese,
// Korean and Chinese. A name that some teams use for unfinished work, such as "Ready" or "Deploy", is in neither.
var (
	finished = words(`done, closed, resolved, complete, completed, finished, fixed, shipped, released, canceled, cancelled, removed,
		won't do, won't fix, duplicate, not planned, abandoned, obsolete,
		hecho, hecha, listo, finalizado, finalizada, terminado, terminada, cerrado, cerrada, resuelto, resuelta, completado, completada,
		cancelado, cancelada,
		concluído, concluída, itens concluídos, feito, feita, fechado, fechada, resolvido, resolvida, encerrado, encerrada,
		terminé, terminée, terminé(e), fini, fait, fermé, fermée, fermé(e), résolu, résolue, résolu(e), clos, clôturé, annulé, annulée,
		fertig, erledigt, geschlossen, abgeschlossen, gelöst, behoben, abgebrochen, storniert,
		gotowe, zrobione, zamknięte, zamknięty, zamknięta, rozwiązane, rozwiązany, zakończone, zakończony, ukończone, wykonane, anulowane,
		fatto, completato, completata, chiuso, chiusa, risolto, risolta, annullato, operazione completata,
		gereed, klaar, gesloten, opgelost, afgerond, voltooid, geannuleerd,
		готово, выполнено, выполнен, закрыт, закрыта, закрыто, решено, решен, решена, завершено, отменено,
		完了, クローズ, 解決済み, 완료, 완료됨, 해결됨, 닫힘, 종료, 完成, 已完成, 已关闭, 已解决, 已取消`)
	open = words(`new, indeterminate, to do, open, opened, reopened, backlog, proposed, active, in progress, doing, not started, blocked,
		on hold, pending, selected for development,
		por hacer, tareas por hacer, pendiente, nuevo, nueva, abierto, abierta, reabierto, reabierta, en curso, en progreso,
		a fazer, itens pendentes, tarefas pendentes, pendente, novo, aberto, aberta, reaberto, reaberta, em andamento, em progresso,
		à faire, nouveau, ouvert, ouverte, rouvert, rouverte, réouvert, en cours,
		zu erledigen, aufgaben, neu, offen, erneut geöffnet, wieder geöffnet, in arbeit, in bearbeitung, wird ausgeführt,
		do zrobienia, nowe, otwarte, otwarty, ponownie otwarte, otwarte ponownie, w toku, w trakcie,
		da fare, da completare, aperto, aperta, riaperto, riaperta, in corso,
		te doen, nog doen, nog te doen, heropend, actief, in uitvoering, in behandeling,
		к выполнению, сделать, открыт, открыта, открыто, переоткрыт, переоткрыта, в работе,
		オープン, 再オープン, 進行中, 해야 할 일, 할 일, 열림, 다시 열림, 진행 중, 待办, 重新打开, 处理中, 正在进行, 进行中`)
	unresolved = words(`unresolved, not resolved, sin resolver, no resuelto, no resuelta, não resolvido, não resolvida, não resolvido(a),
		sem resolução, non résolu, non résolue, non résolu(e), nicht erledigt, ungelöst, nicht gelöst, unerledigt, nierozwiązane,
		nierozwiązany, nierozwiązana, non risolto, non risolta, irrisolto, onopgelost, niet opgelost, не решен, не решено, не решена,
		нет решения, без решения, 未解決, 미해결, 해결되지 않음, 未解决`)
	yes = words(`true, yes, y, x, 1, 100, ok, checked, sí, sim, oui, ja, tak, да, verdadero, verdadeiro, vrai, wahr, prawda, vero, waar,
		はい, 예, 是`)
	no = words(`false, no, n, 0, unchecked, não, non, nein, nie, nee, нет, falso, faux, falsch, fałsz, onwaar, いいえ, 아니요, 否`)
)

// answer reads a cell of a column such as "Done". The second result is false if the cell says neither yes nor no.
func answer(cell string) (done, stated bool) {
	switch cell {
	case "✓", "✔", "✔️", "✅", "☑", "☑️", "1.0":
		return true, true
	case "☐", "✗", "❌", "0.0":
		return false, true
	}
	word := plain(cell)
	done = yes[word] && cell != "1%" || finished[word]
	return done, done || no[word] || open[word]
}
