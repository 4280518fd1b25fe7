package wording

// language is the vocabulary of a known language. Most fields list phrases, with commas between them. In a phrase,
// "a|b" is either word and "a?" is a word that may be left out. Letter case, accents and punctuation do not count, so
// "sub task" also stands for "Sub-task".
type language struct {
	// letters are those beyond a to z.
	letters string
	// common and generic list single words, with spaces between them. Common words tell the language, and generic
	// words say nothing in a title.
	common, generic string
	// endings are typical of the language's other words. They keep their accents.
	endings string

	// These fields are the three lists of each Section.
	criteriaNames, criteriaHeadings, criteriaLeads string
	stepsNames, stepsHeadings, stepsLeads          string
	// otherHeadings start the sections that follow in a template, and fillers are all that an empty section holds.
	otherHeadings, fillers string
	// negations say that a section is missing.
	negations string
	// checklists name fields that hold criteria, and progressFields those that only say how far along they are.
	checklists, progressFields string

	given, when, then string
	// expectations say what should happen, unless one of the chores follows, as in "should be fixed".
	expectations, chores string
	// triggers start a clause as "when" does, and actions are what somebody does to bring a bug about.
	triggers, actions string
	// narrators follow a trigger in the writer's own account.
	narrators string
	// failures say that a test does not pass.
	failures string

	// undecided marks an open point anywhere, and undecidedAtEnd does so at the end of a clause. After one of the
	// mentions, they are ordinary words or what the ticket is about.
	undecided, undecidedAtEnd, mentions string

	bugTypes, epicTypes, subtaskTypes string
	nobody                            string
	// blocked lists statuses and labels. Jira's flag is one of the flagFields, and its value is impediment.
	blocked, flagFields, impediment, yes string
}

var languages = [...]language{english, spanish, portuguese, french, german, polish}
