package wording

var french = language{
	letters: "àâæçéèêëîïôœùûüÿ",
	common: `au aux je j il ils elle on nous vous se s son sa ses leur mon ma mes notre votre est sont était été être a ont avoir peut peuvent pouvoir fait faire faut
		avec sans sur dans par entre depuis chez vers comme mais où ou qui qu si déjà très plus aussi chaque tout toute tous toutes ce c cet cette ces y tant afin
		veux veut souhaite besoin ajouter créer afficher affiche permettre permet supprimer envoyer exporter imprimer mettre
		utilisateur utilisateurs client clients page écran bouton fichier liste commande commandes rapport données champ mot passe
		facture factures nom maintenant hier toujours parfois après avant deux impossible non`,
	endings: `tion tions ement eur eurs eux ée ées és ité ique iques aire oir ez`,
	generic: `le la les l un une de du des d et en pour à que ne n pas ça quelques divers diverses autres nouveau nouvelle général
		corriger correction corrections correctif correctifs réparer erreur erreurs bogue bogues anomalie anomalies problème problèmes mise jour
		changement changements modification modifications modifs amélioration améliorations améliorer ajustements nettoyage chose choses truc trucs tâche tâches
		tests vérifier revoir marche fonctionne cassé petits petites mineures`,

	criteriaNames: `critère|critères|conditions|tests d|de? acceptation|acceptance|acceptabilité|succès|réussite|validation|recette|satisfaction,
		définition de|du terminé|fini|fait|done, résultat|résultats|comportement|comportements attendu|attendus|souhaité`,
	criteriaHeadings: `critère|critères, exigences, attendu|attendus, livrable|livrables, cas|plan de test|tests, règles de gestion`,
	criteriaLeads:    `terminé|terminée|fini quand|lorsque, critères d acceptation sont, résultat|comportement attendu`,
	stepsNames:       `étape|étapes|scénario|procédure pour|de|à reproduire|reproduction|suivre le? problème|bug?, comment le? reproduire`,
	stepsHeadings:    `étape|étapes, mode opératoire`,
	stepsLeads:       `pour le? reproduire`,
	otherHeadings: `remarque|remarques|contexte|liens|environnement|dépendances, pièces jointes, hors périmètre,
		résultat|comportement actuel|obtenu|observé|constaté, informations complémentaires`,
	fillers:        `et|mais|sur|oui|non|aucun|aucune|néant|terminé|terminés, à compléter|venir|rédiger|faire, sans objet`,
	negations:      `pas|sans|aucun|aucune|manque|manquent|manquants|ajouter|rédiger|impossible`,
	checklists:     `liste de contrôle|vérification`,
	progressFields: `progression|avancement|pourcentage|état|statut|modèle`,

	given: `étant donné|donnée|donnés|données que|qu?, soit, sachant que|qu`, when: `quand|lorsque|lorsqu`, then: `alors`,
	expectations: `devrait|devraient|doit|doivent|censé|censée, au lieu de|d|du, m|s attends|attendais|attend`,
	chores:       `être corrigé|analysé|vérifié`,
	triggers:     `si|après|en, lors du|de, dès que, chaque fois`,
	actions: `cliquer|clique|cliquez|cliquant|cliqué|appuyer|appuie|appuyez|appuyant|ouvrir|ouvre|ouvrez|ouvrant|lancer|lance|lancez|lançant,
		sélectionner|sélectionne|sélectionnez|saisir|saisis|saisit|saisissez|enregistrer|enregistre|essaie|essaye|tente|exécute|valide, aller|allez|vais sur|dans`,
	narrators: `je|j`,
	failures:  `échoue|échouent|échec|échoué`,

	undecided:      `reste|restent|encore à définir|déterminer|confirmer|préciser|décider|trancher`,
	undecidedAtEnd: `à définir|déterminer|confirmer|préciser|décider|trancher`,
	mentions:       `affiche|affichent|apparaît|apparaissent|caractères|encodage|commande|commandes`,

	bugTypes:  `bogue|anomalie|défaut|erreur|dysfonctionnement`,
	epicTypes: `épopée|épique`, subtaskTypes: `sous tâche|tâches`,
	nobody:  `non assigné|assignée|attribué|attribuée|affecté|affectée, personne|aucun|aucune`,
	blocked: `bloqué|bloquée|blocage|suspendu|suspendue, en pause|suspens`, flagFields: `marqué|signalé|indicateur|drapeau`,
	impediment: `obstacle|empêchement|entrave`, yes: `oui`,
}
