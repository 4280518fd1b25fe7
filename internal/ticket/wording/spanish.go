package wording

var spanish = language{
	letters: "áéíóúüñºª",
	common: `al lo le les se su sus mi me nos yo es son está están era fue ser sea hay ha han he tiene tienen puede pueden poder hace hacer
		con sin sobre entre desde hasta como pero porque donde si sí ya muy más también solo cada todo toda todos todas este esta estos ese esa o
		quiero quiere necesita necesitamos añadir agregar crear mostrar muestra permitir permite eliminar enviar exportar imprimir implementar
		usuario usuarios cliente clientes página pantalla botón archivo fichero lista pedido pedidos informe datos campo correo contraseña
		factura facturas fecha nombre sale salen aparece falla ahora ayer hoy siempre veces después antes dos ni`,
	endings: `ción ciones sión dad dades miento ado ados adas ando iendo ía ías`,
	generic: `el la los las un una unos unas de del y en para por a que no esto algo algunos algunas varios varias otros otras nuevo nueva general
		arreglar arreglo arreglos corregir corrección correcciones error errores fallo fallos problema problemas actualizar actualización
		cambio cambios cambiar mejora mejoras mejorar ajuste ajustes limpieza limpiar refactorizar cosa cosas tarea tareas historia incidencia
		prueba pruebas revisar revisión pendiente pendientes funciona roto menores pequeños código`,

	criteriaNames: `criterio|criterios|condiciones|pruebas de? aceptación|éxito|satisfacción|finalización|validación,
		definición de hecho|terminado|done|finalizado, resultado|resultados|comportamiento|salida esperado|esperados|esperada|deseado`,
	criteriaHeadings: `ca|cas|cda, criterio|criterios, aceptación, requisitos|requerimientos funcionales?, esperado, entregable|entregables, casos|plan de prueba|pruebas`,
	criteriaLeads:    `terminado|terminada|hecho|hecha|completada cuando, criterios de aceptación son, resultado|comportamiento esperado`,
	stepsNames:       `pasos para|de|a reproducir|reproducirlo|replicar|replicarlo|reproducción|seguir el? error|problema|fallo?, cómo reproducir|reproducirlo|replicar`,
	stepsHeadings:    `paso|pasos|reproducción, paso a paso`,
	stepsLeads:       `para reproducir|reproducirlo|replicar|replicarlo, se reproduce al|con|cuando`,
	otherHeadings: `nota|notas|contexto|descripción|enlaces|entorno|observaciones|adjuntos|evidencia|evidencias|dependencias|referencias,
		fuera de|del alcance, resultado|comportamiento actual|obtenido|observado, información adicional, notas técnicas`,
	fillers:        `y|pero|de|sí|ninguno|ninguna|pendiente|pendientes|escenario|completado|completados, no aplica, por completar`,
	negations:      `no|sin|falta|faltan|necesita|añadir|agregar|definir|escribir`,
	checklists:     `lista de verificación|comprobación|control`,
	progressFields: `progreso|avance|porcentaje|estado|fecha|completado|completada|plantilla`,

	given: `dado|dada|dados|dadas que?`, when: `cuando`, then: `entonces`,
	expectations: `debería|deberían|debe|deben|esperaba, se espera, tendría que, en lugar|vez de`,
	chores:       `revisarse|arreglarse|corregirse|investigar|revisar`,
	triggers:     `al|si|tras, después de, cada vez que`,
	actions: `clic|pulsar|pulso|pulsa|presionar|presiono|presiona|abrir|abro|abre|ejecutar|ejecuto|ejecuta|seleccionar|selecciono|selecciona,
		ingresar|ingreso|ingresa|entrar|entro|entra|introducir|introduzco|escribo|guardar|guardo|subir|subo|intentar|intento|intenta|acceder|accedo, ir|voy a`,
	narrators: `yo|pulso|hago|abro|intento|selecciono|guardo`,
	failures:  `falla|fallan|fallando|fallo|falló`,

	undecided:      `pendiente|pendientes de|por definir|confirmar|decidir|determinar|definición, aún|todavía|queda|está por definir|decidir|confirmar|determinar`,
	undecidedAtEnd: `por|a|sin definir|determinar|decidir|confirmar|concretar`,
	mentions:       `muestra|muestran|aparece|aparecen|sale|salen|caracteres|codificación|vamos|va|volver|pedido|pedidos`,

	bugTypes:  `error|errores|fallo|defecto|falla`,
	epicTypes: `épica|épico|iniciativa`, subtaskTypes: `subtarea|subtareas, sub tarea`,
	nobody:  `sin asignar|asignación|responsable, no asignado|asignada, nadie|ninguno, por asignar`,
	blocked: `bloqueado|bloqueada|bloqueo|detenido|detenida|pausado|pausada|impedido, en espera|pausa`, flagFields: `marcado|marcada|señalado|bloqueado`,
	impediment: `impedimento`, yes: `sí`,
}
