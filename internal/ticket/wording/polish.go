package wording

var polish = language{
	letters: "ąćęłńóśźż",
	common: `się jest są był była było być będzie ma mają może można mogę mógł trzeba należy ja mi nam go ich jego jej ten ta te tego tej tym
		ze od po przy przez bez pod nad przed o u jako jak ale lub albo oraz czy że aby żeby bo gdzie co który która które już bardzo też także tylko
		każdy każdego każdej wszystkie wszystkich chcę chce chcemy dodać dodaj dodanie utworzyć wyświetlić wyświetla usunąć wysłać eksport drukuje
		użytkownik użytkownika użytkowników klient klienta klientów strona stronie strony ekran przycisk plik pliku lista listy zamówienie zamówienia zamówień
		raport dane danych pole hasło hasła faktura faktury faktur brak możliwość teraz wczoraj dzisiaj zawsze czasami dwa`,
	endings: `anie enie ania enia aniu eniu ych ich ego ść ści ów ać ić yć eć ą ę ły ła cja cji owy owa owe owej wać uje`,
	generic: `i w z na do dla to nie coś kilka różne inne nowy nowa nowe ogólne
		naprawić napraw naprawa poprawić popraw poprawa poprawka poprawki błąd błędy błędu błędów problem problemy aktualizacja zaktualizować
		zmiana zmiany zmienić ulepszenia usprawnienia porządki refaktoryzacja rzeczy zadanie zadania testy sprawdzić działa zepsute drobne małe kod kodu`,

	criteriaNames: `kryteria|kryterium|kryteriów|warunki|testy akceptacji|akceptacyjne|odbioru|sukcesu|ukończenia, definicja ukończenia|gotowości|wykonania,
		oczekiwany|oczekiwane|spodziewany|spodziewane|pożądany|pożądane rezultat|rezultaty|wynik|wyniki|efekt|efekty|zachowanie|działanie,
		rezultat|wynik|efekt|zachowanie oczekiwany|oczekiwane`,
	criteriaHeadings: `ka, kryteria|kryterium, wymagania, oczekiwane|oczekiwania|oczekiwano, przypadki testowe, powinno być`,
	criteriaLeads:    `gotowe|ukończone|zakończone gdy|kiedy, oczekiwany rezultat|wynik|efekt`,
	stepsNames:       `kroki|sposób|scenariusz|ścieżka do? odtworzenia|reprodukcji|powtórzenia|zreprodukowania błędu?, jak odtworzyć|powtórzyć|zreprodukować`,
	stepsHeadings:    `krok|kroki|reprodukcja|odtworzenie`,
	stepsLeads:       `aby|żeby odtworzyć|zreprodukować|powtórzyć`,
	otherHeadings: `uwagi|notatki|kontekst|opis|linki|środowisko|załączniki|zależności, poza zakresem, dodatkowe informacje,
		aktualny|aktualne|rzeczywisty|rzeczywiste|obecny|obecne|otrzymany|faktyczny rezultat|wynik|efekt|zachowanie`,
	fillers:        `i|oraz|ale|z|tak|nie|brak|scenariusz|ukończono, nie dotyczy, do uzupełnienia`,
	negations:      `nie|bez|brak|brakuje|dodać|dopisać|uzupełnić`,
	checklists:     `lista kontrolna, checklista`,
	progressFields: `postęp|procent|liczba|szablon`,

	given: `zakładając|mając|założywszy że?, biorąc pod uwagę, przy założeniu`, when: `gdy|kiedy|jeżeli|jeśli`, then: `wtedy|wówczas`,
	expectations: `powinien|powinna|powinno|powinny|musi|muszą|zamiast|oczekuję|oczekiwałem|oczekiwałam`,
	chores:       `zostać|być naprawiony|naprawione|sprawdzone`,
	triggers:     `po|przy|podczas`,
	actions: `kliknij|klikam|kliknę|kliknięciu|kliknąć|klika|naciśnij|naciskam|naciśnięciu|otwórz|otwieram|otworzę|otwarciu|otworzyć|wejdź|wchodzę|wejściu|wejść,
		wybierz|wybieram|wybraniu|wybrać|wpisz|wpisuję|wpisaniu|zapisz|zapisuję|zapisaniu|uruchom|uruchamiam|uruchomieniu|próbuję|próbie|przejdź`,
	narrators: `klikam|otwieram|próbuję|wybieram|zapisuję`,
	failures:  `nie przechodzi|przechodzą, pada`,

	undecided:      `do ustalenia|doprecyzowania|uzgodnienia z|ze|później, jeszcze|pozostaje do ustalenia|potwierdzenia|określenia`,
	undecidedAtEnd: `do ustalenia|doprecyzowania|uzgodnienia|potwierdzenia|określenia|zdefiniowania`,
	mentions:       `wyświetla|wyświetlają|pokazuje|pojawia|znaki|znaków|kodowanie|link|przycisk`,

	bugTypes:  `błąd w? programie|oprogramowania|aplikacji?, błędy|usterka|defekt`,
	epicTypes: `epik|epika|inicjatywa`, subtaskTypes: `podzadanie, pod zadanie, zadanie podrzędne`,
	nobody:  `nieprzypisane|nieprzypisany|nieprzypisana|nieprzydzielone|nikt|brak, nie przypisano|przypisane|przydzielono, bez przypisania`,
	blocked: `zablokowane|zablokowany|zablokowana|blokada|wstrzymane|wstrzymany|wstrzymana|zawieszone`, flagFields: `oflagowane|oflagowano|oflagowany|flaga`,
	impediment: `przeszkoda|utrudnienie`, yes: `tak`,
}
