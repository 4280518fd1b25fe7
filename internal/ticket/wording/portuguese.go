package wording

var portuguese = language{
	letters: "áàâãçéêíóôõúºª",
	common: `ao aos à às no na nos nas num numa pelo pela se seu sua meu minha eu ele ela é são está estão era foi ser seja há tem têm pode podem poder faz fazer
		com sem sobre entre desde até como mas porque onde já muito mais também só cada todo toda todos todas tudo este esta esse essa ou
		quero quer precisa precisamos gostaria adicionar criar mostrar mostra exibir permitir permite remover excluir enviar exportar imprimir implementar
		usuário usuários utilizador cliente clientes página tela botão arquivo ficheiro lista pedido pedidos relatório campo senha
		fatura nome sai saem aparece agora ontem hoje sempre vezes depois antes dois nem`,
	endings: `ção ções ão ões dade agem ável ível ência ado ados adas ando`,
	generic: `o a os as um uma de do da dos das e em para por que não isso isto algo alguns algumas vários várias diversos outros novo nova geral gerais
		corrigir correção correções consertar arrumar erro erros falha falhas problema problemas atualizar atualização
		mudança mudanças alteração alterações melhoria melhorias melhorar ajuste ajustes ajustar limpeza refatorar coisa coisas tarefa tarefas história
		teste testes revisar verificar pendente funciona quebrado pequenos pequenas código`,

	criteriaNames: `critério|critérios|condições|testes de? aceitação|aceite|sucesso|satisfação|conclusão,
		definição de pronto|feito|concluído, resultado|resultados|comportamento|saída esperado|esperados|esperada|desejado`,
	criteriaHeadings: `aceite|aceitação, requisitos funcionais?, entregável|entregáveis, casos|plano|cenários de teste|testes`,
	criteriaLeads:    `pronto|pronta|concluído|concluída quando, critérios de aceitação|aceite são, comportamento esperado`,
	stepsNames:       `passos|etapas para|de|a reproduzir|reprodução|replicar|simular|seguir o? erro|problema?, como reproduzir|simular`,
	stepsHeadings:    `passo|passos|etapas|reprodução, passo a passo`,
	stepsLeads:       `para reproduzir|simular`,
	otherHeadings: `observação|observações|descrição|ambiente|anexos|evidências|dependências, fora de|do escopo|âmbito,
		resultado|comportamento atual|obtido|observado, informações adicionais`,
	fillers:        `e|mas|sim|não|nenhum|nenhuma|pendente|cenário|concluído|concluídos, não se aplica, a preencher`,
	negations:      `não|sem|falta|faltam|precisa|adicionar|escrever`,
	checklists:     `lista de verificação`,
	progressFields: `progresso|andamento|percentual|porcentagem|modelo`,

	given: `dado|dada que?`, when: `quando`, then: `então`,
	expectations: `deveria|deveriam|deve|devem|devia|esperava, espera se, em vez de, ao invés de`,
	chores:       `ser corrigido|investigado|verificado, verificar`,
	triggers:     `ao|após, se eu|o|você, depois de, sempre que`,
	actions: `clicar|clico|clica|clique|tocar|toco|abrir|abro|abra|executar|executo|execute|rodar|rodo|selecionar|seleciono|selecione,
		acessar|acesso|acesse|aceder|digitar|digito|preencher|preencho|preencha|salvar|salvo|tentar|tento|tenta|envio|carregar|carrego`,
	narrators: `eu|clico|abro|tento|seleciono|salvo`,
	failures:  `falha|falham|falhando|falhou`,

	undecided:      `pendente de definição|confirmação|decisão, ainda a|por definir|decidir|confirmar, a ser definido|definida|decidido|decidida`,
	undecidedAtEnd: `a|por definir|combinar|confirmar|decidir`,
	mentions:       `mostra|mostram|exibe|exibem|aparecem|codificação`,

	bugTypes:  `erro|erros|defeito|falha`,
	epicTypes: `épico|iniciativa`, subtaskTypes: `subtarefa|subtarefas, sub tarefa`,
	nobody:  `não atribuído|atribuída, sem responsável|atribuição, ninguém|nenhum`,
	blocked: `bloqueado|bloqueada|bloqueio|impedido|impedida|parado|suspenso, em espera|pausa|impedimento`, flagFields: `sinalizado|sinalizada`,
	impediment: `impedimento`, yes: `sim`,
}
