function setUpEditor(source) {
  const lines = byId('lines');
  const numberLines = () => {
    lines.textContent = source.value.split('\n').map((_, i) => i + 1).join('\n');
    lines.scrollTop = source.scrollTop;
  };
  // Unlike setting the value, this can be undone.
  const type = (text, start = source.selectionStart, end = source.selectionEnd) => {
    source.focus();
    source.setSelectionRange(start, end);
    document.execCommand('insertText', false, text);
  };
  numberLines();
  source.addEventListener('input', numberLines);
  source.addEventListener('scroll', () => { lines.scrollTop = source.scrollTop; });
  if (source.readOnly) return;

  const agent = () => byId('agent').value.replace(/^@.*/, '"$&"');
  byId('insert-agent').addEventListener('click', () => type(agent()));
  byId('add-step').addEventListener('click', () => {
    const text = source.value, steps = /^steps:.*(\n+[ #-].*)*/m.exec(text);
    const indent = steps?.[0].match(/\n( *)- /)?.[1] ?? '  ', end = steps ? steps.index + steps[0].length : text.length;
    const stem = byId('agent').value.replace(/^@.*\//, '').replace(/[^\w-]/g, '-');
    let name = stem;
    for (let n = 2; new RegExp(`name: *${name}(?![\\w-])`).test(text); n++) name = `${stem}-${n}`;
    type(`${steps ? '' : '\nsteps:'}\n${indent}- name: ${name}\n${indent}  agent: ${agent()}`, end, end);
  });
  source.addEventListener('keydown', event => {
    if (event.key === 's' && (event.ctrlKey || event.metaKey)) byId('save')?.click();
    else if (event.key === 'Enter' && !event.isComposing) {
      const line = source.value.slice(0, source.selectionStart).split('\n').pop();
      type('\n' + ' '.repeat(line.match(/^ *(- )?/)[0].length));
    } else return;
    event.preventDefault();
  });
  byId('check').addEventListener('click', ({target}) => {
    if (!target.dataset.line) return;
    const all = source.value.split('\n'), start = all.slice(0, target.dataset.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
    source.focus();
    source.setSelectionRange(start, start + (all[target.dataset.line - 1]?.length ?? 0));
    source.scrollTop = (target.dataset.line - 5) * parseFloat(getComputedStyle(source).lineHeight);
  });
  addEventListener('beforeunload', event => {
    if ('unsaved' in source.form.dataset && source.value !== source.defaultValue) event.preventDefault();
  });
}

if (byId('source')) setUpEditor(byId('source'));
