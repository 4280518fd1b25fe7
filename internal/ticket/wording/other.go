package wording

// otherCommon has common words of languages that the rules do not know, and that their letters may not give away.
// A word of a known language may stand here only if that language lists it too, and it has no accent.
const otherCommon = "" +
	// Italian
	`il per è non di che della delle degli dello dei nella nelle nel sulla sul dalla dal alla agli gli sono essere viene vengono questo questa quello
	anche più può possono devono dovrebbe dopo senza ogni tutti tutte tutto perché allora voglio vuole aggiungere creare utente utenti
	errore pulsante ordini ordine elenco dati passi atteso risultato criteri funziona stampa esportare correggere oppure ancora ieri
	impossibile possibile modifica nuovo nuova cliccando clicca sia dell nell tra ` +
	// Catalan and Galician
	`i és hem pogut voleu podeu cerca només altre altres mateix hi ho què més està són com seu dades llista pàgina clau exportació amb els dels als pels aquest aquesta aquests quan llavors però també molt tots totes fer vull cal han usuari usuaris afegir
	fitxer botó criteris esperat resultat pot poden seva hauria perquè sense fins després comandes unha polo cando non coa ` +
	// Romanian
	`și să pentru este sunt trebuie când atunci dacă fost poate vreau acest această unei unui fără după fiecare utilizator eroare nu cu pe din ` +
	// Dutch and Afrikaans
	`het een niet voor naar bij zijn wordt worden moet moeten kunnen wil ik dat deze dit ook maar nog geen wel uit zodat wanneer
	heeft hebben gebruiker gebruikers klant klanten toevoegen knop werkt fout pagina stappen verwacht aan op te om tonen alleen tussen nieuwe maken vir word van ` +
	// Swedish, Danish and Norwegian
	`för är och att inte ikke ska skal jag jeg vill vil ett på av af til till från fra när når det som har kan eller efter etter blir bliver
	finns måste vara være varje hver og med ved hvis om användare bruger bruker fungerar virker lägg fel fejl feil sidan ` +
	// Finnish and Estonian
	`ei että kun jos tai ovat ole olla voi pitää tulee kanssa mutta myös kaikki tämä jotta käyttäjä lisää virhe toimi haluan kui või peab kasutaja saab ning ` +
	// Czech, Slovak, Slovene and Croatian
	`jsou není nelze nebo když pokud musí jsem chci uživatel chyba nefunguje pouze bude byl alebo keď nije kada treba koji koja ili biti
	kao korisnik nakon može lahko naj tudi kot kako ako sve radi prilikom ` +
	// Hungarian
	`az egy hogy nem és vagy kell lehet nincs amikor akkor minden csak után legyen felhasználó hiba ` +
	// Turkish
	`bir bu için ile veya olarak sonra zaman gibi daha değil yok olan ekle hata sayfa kabul gerekiyor istiyorum ` +
	// Indonesian, Malay and Tagalog
	`yang dan untuk dengan tidak dari ini itu pada ke akan dapat bisa harus saya ingin agar saat ketika jika maka atau sudah belum ada
	sebagai pengguna halaman tombol tambah bila setelah semua dalam oleh gagal muncul kriteria ganti hapus buat perbaiki tampilan tampilkan ubah bagi tak lagi baru ang ng mga hindi kapag dapat ay ` +
	// Swahili, Basque, Latvian, Lithuanian and Albanian
	`ya kwa katika kuwa ili eta ez behar dira bat izan ar uz nav lai kad yra turi arba dhe nuk është duhet`

// otherCommonEndings end hardly any word of the known languages.
const otherCommonEndings = `zione zioni aggio etto ggio cchi ghi ità ibile abile zza zzo tti cato zzato zzata tare iare zzare gere iamo ului ilor irea lijk lijke heid eerd
	ningar ningen arna erna ssä llä iin ään ksi minen nya kkan ikan akan rkan lkan hkan skan pkan leri ları yor meli mesi
	ció cions eix eixen ència ància tzar itat ovat ování`

// otherCriteriaNames are found in tickets whose prose is in a known language, when a tracker's template is in another.
const otherCriteriaNames = `acceptatiecriteria|acceptanskriterier|acceptkriterier|akseptansekriterier|hyväksymiskriteerit,
	acceptatie criteria, criteri|criteris|criterii di|d|de accettazione|acceptació|acceptare, akceptační|akceptačné kritéria,
	kabul kriterleri, kriteria penerimaan, критерии приемки, 受け入れ基準|受け入れ条件|验收标准|驗收標準, 인수|수락 기준|조건`

// otherEpicsAndSubtasks are types that a tracker in another language gives to tickets whose prose is in a known one.
// A type with letters that no known language has needs no entry.
const otherEpicsAndSubtasks = `epiek|eepos|eposz|epopea|epopee|epopeia|epikus|epos,
	sottoattività|sottotask|sottocompito|subtaak|deeltaak|deluppgift|underuppgift|underaktivitet|underopgave|delopgave|deloppgave|underoppgave,
	alitehtävä|podúkol|podúloha|podzadatak|alfeladat|részfeladat|subtasca|subsarcina|subactivitate|subtugas,
	sotto attività|task, sub taak|tugas|sarcina, alt görev, dílčí úkol, tugas turunan`
