package wording

var english = language{
	common: `i me my we us our you your he she they them their its these those there here who what which why how where while
		am are was were be been being has have had do did don didn isn aren wasn can cannot could will won would may might s ll ve
		at by from with without about over under out off down between through before after since until per via as or but if so
		than too also only just still yet already again always never sometimes often now currently no all any each every both
		most much many few less same such very one two three first last next because however please like get gets got let lets
		add adds added adding remove removed create created allow allows show shows shown see need want wants keep move write read
		support implement build upgrade migrate rename replace provide ensure prevent handle display return returns take takes
		fail fails failed failing crash crashes missing wrong slow empty old available able possible unable invalid
		user users customer customers people team page pages screen button file files list name names order orders report reports
		message messages field fields time day week month year today yesterday way number value values row rows item items
		search settings password payment invoice account feature request version release library dependency documentation
		shelf label labels print dark mode reset welcome price stock cart sign log logs job jobs nightly daily weekly
		configure setup use uses sort filter merge split drop bump review design deploy rotate cache retry limit speed load sync
		database table column columns view form login logout profile dashboard checkout mail email emails phone address access`,
	endings: `ing ings ed ly tion tions sion ment ments ness able ity ties ize ure ous ful ght ck ow ows ance ence`,
	generic: `a an the and of for to in on it this that some various misc miscellaneous other more new general
		fix fixes bug bugs issue issues problem problems error errors update updates change changes improve improvement improvements
		cleanup clean up refactor refactoring stuff thing things task ticket story todo tbd wip test untitled placeholder follow
		work works working not doesn t does is broken make better faster investigate look into check small minor tweaks code`,

	criteriaNames: `acceptance|success|exit|completion|done criteria|criterias|criterion|critera, acceptancecriteria, acceptance test|tests|conditions,
		criteria for|of acceptance|success, definition of done, conditions of satisfaction|acceptance,
		expected|desired|intended result|results|behavior|behaviour|behaviors|behaviours|outcome|outcomes|output|response,
		what should happen, what did|do you expect to? happen|see? instead?, what you|i expected to? happen?`,
	criteriaHeadings: `acceptance, ac|acs|dod, a c, criteria, functional? requirements, expected, expectation|expectations, deliverable|deliverables,
		test plan|cases, how to test|verify, to be, verification, validation`,
	criteriaLeads: `done|complete|accepted when|once, done means, acceptance criteria are|is, expected result|results|behavior|behaviour|outcome`,
	stepsNames: `steps|step|how to reproduce|replicate|recreate|repro the? bug|issue|problem|behavior|behaviour|it?,
		repro|reproduction|reproducing|reproduce|replication steps, reprosteps, minimal reproduction|example|repro`,
	stepsHeadings: `steps, step, str, repro|reproduce|reproduction|reproducer|reproducing, test steps|case, what i did`,
	stepsLeads:    `to reproduce|replicate|repro, reproduce|reproduced|reproducible|repro it|this? by|with|using|via|when`,
	otherHeadings: `note|notes|link|links|context|background|description|summary|environment|screenshot|screenshots|attachments|logs,
		reference|references|dependencies|design|estimate|workaround|impact, out of scope, open? questions,
		additional|technical|other context|information|info|notes|details, actual|current|observed result|results|behavior|behaviour|outcome?`,
	fillers: `todo|tba|none|na|nil|null|nothing|unknown|pending|missing|x|xx|xxx|yes|no|true|false|and|but|or|of|is|are|not|yet|later|done, n a,
		not applicable, to do, to follow|come, to be added|written, coming soon, no response, checklist, complete|completed|item|items,
		scenario|criterion, add|insert|enter|write|list|describe the|your? acceptance? criteria|steps here?, goes? here, lorem ipsum,
		a clear and concise description of what you expected to happen, go to, click on, scroll down to, see error`,
	negations:      `no|not|without|need|needs|missing|lack|lacks|add|write|define|cannot|t|unable|couldn|hard|difficult|impossible|trying|tried|will`,
	checklists:     `checklist|checklists, check list`,
	progressFields: `progress|completed|complete|count|percent|percentage|status|date|met|approved|required|template|rate`,

	given: `given that?`, when: `when|whenever`, then: `then`,
	expectations: `should|shouldn|ought, supposed|expected|meant to, i|we would|d? expect|expected, instead of, rather than, it|this|we must,
		must not? be|return|show, it|this|we need|needs to, need|needs to be, is|was expected, but expected, would be very? great|better|nice|good|helpful if|to, proposed change|changes|fix|solution`,
	chores:   `be? fixed|investigated|checked|looked|easy|quick|simple, investigate|look|fix`,
	triggers: `if|after|once|while|upon|by, every time, as soon as`,
	actions: `click|clicks|clicked|clicking|tap|taps|tapped|tapping|press|presses|pressed|pressing|open|opens|opened|opening,
		run|runs|ran|running|call|calls|called|calling|invoke|invoked|invoking|execute|executed|executing|try|tries|tried|trying|attempt,
		enter|enters|entered|entering|type|types|typed|typing|select|selects|selected|selecting|choose|chose|choosing|paste|drag|scroll,
		upload|uploads|uploaded|uploading|download|downloading|submit|submits|submitted|submitting|save|saves|saved|saving,
		navigate|navigating|visit|visiting|refresh|reload|switch|switching|set|sets|setting|enable|enabled|enabling|disable|disabled,
		log|logs|logged|logging|sign in|out, go|goes|went|going to, pass|passed|passing|send|sent|sending|delete|deleting|start|restart,
		i|you|user add|adds|create|creates|use|uses|used|change|changes|edit|edits|export|exports|import|print|search|remove|install|build`,
	narrators: `i`,
	failures:  `fail|fails|failed|failing|failure|failures|flaky|broken|breaks|error|errors|timeout|assertionerror, times|timing|timed out`,

	undecided:      `tbd|tbc, t b d, to be decided, is|are|still|yet|remains to be determined|defined|confirmed|agreed|clarified|discussed`,
	undecidedAtEnd: `to be determined|defined|confirmed|clarified`,
	mentions: `show|shows|shown|showing|display|displays|displayed|prints|printed|appear|appears|renders|rendered|says|reads|garbled,
		replace|remove|word|placeholder|character|characters|encoding|allow|allows|need|needs|has|have|had|waiting|wait`,

	bugTypes:  `production|prod|software|customer|ui|qa|story|sub? bug|bugs|defect|error report?, bugfix|regression`,
	epicTypes: `epic|epics|initiative|theme`, subtaskTypes: `subtask|subtasks, sub task|tasks|issue`,
	nobody:  `unassigned|none|nobody|tbd|null, n a, no one|assignee|owner, not assigned`,
	blocked: `blocked|impeded, is blocked, on hold, onhold, blocked by|on dependency|customer|vendor|external|client`, flagFields: `flagged|flag|blocked`,
	impediment: `impediment`, yes: `yes|true`,
}
