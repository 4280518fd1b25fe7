function setUpEditor(source) {
  const lines = byId('lines'), form = source.form;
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
  byId('add-step').addEventListener('click', async () => {
    const refusal = form.querySelector('[data-refusal]');
    try {
      let text, reply;
      // The answer is a place in the text that was sent, so it is of no use once that text has changed.
      do [text, reply] = [source.value, await post('/editor/add-step', form)];
      while (text !== source.value);
      if (reply.status !== 200) return show(refusal, reply.html);
      const insertion = parse(reply.html).querySelector('data');
      type(insertion.textContent, Number(insertion.value), Number(insertion.value));
    } catch (error) {
      sayUnreachable(form, error);
    }
  });
  source.addEventListener('keydown', event => {
    if (event.key !== 'Enter' || event.isComposing) return;
    event.preventDefault();
    const line = source.value.slice(0, source.selectionStart).split('\n').pop();
    type('\n' + ' '.repeat(line.match(/^ *(- )?/)[0].length));
  });
  byId('check').addEventListener('click', ({target}) => {
    if (!target.dataset.line) return;
    const all = source.value.split('\n'), start = all.slice(0, target.dataset.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
    source.focus();
    source.setSelectionRange(start, start + (all[target.dataset.line - 1]?.length ?? 0));
    source.scrollTop = (target.dataset.line - 5) * parseFloat(getComputedStyle(source).lineHeight);
  });
  saveInPlace(form, source);
}

// Saving redraws only the header, so the text keeps its cursor, its scroll and its undo history.
function saveInPlace(form, source) {
  const refusal = form.querySelector('[data-refusal]');
  let savedText = source.value, refused = false, unanswered = null, saves = Promise.resolve();
  const withdraw = why => {
    byId('saved')?.replaceChildren();
    if (byId('verdict').matches('.good')) Object.assign(byId('verdict'), {className: 'banner info', textContent: why});
  };
  const accept = (html, text) => {
    show(byId('editor-head'), html);
    history.replaceState(null, '', byId('naming').dataset.address);
    document.title = `${form.querySelector('h1').textContent} · agentfleet`;
    savedText = text;
    if (source.value !== text) byId('saved').replaceChildren();
    // The verdict may still be the one that an earlier refusal left.
    if (!byId('verdict').matches('.good')) form.dispatchEvent(new Event('recheck'));
  };
  const sayRefused = () => withdraw(unanswered ? 'Perhaps not saved' : 'Not saved');
  const send = async draft => {
    unanswered = draft;
    const reply = await sayingIfLate(ask(form.getAttribute('action'), {method: 'POST', body: draft.body}));
    unanswered = null;
    refusal.replaceChildren();
    refused = reply.status !== 200;
    if (refused) show(refusal, reply.html);
    else accept(reply.html, draft.text);
  };
  const save = async () => {
    byId('saved')?.replaceChildren();
    try {
      // A save whose answer was lost may have changed the file, and repeating it gives the file's version.
      if (unanswered?.body.get('file') === form.elements.file.value) await send(unanswered);
      await send({text: source.value, body: new FormData(form)});
    } catch (error) {
      refused = true;
      sayUnreachable(form, error);
    }
    if (refused) sayRefused();
  };
  form.addEventListener('submit', event => {
    event.preventDefault();
    // A save waits for the one before it, whose answer has the version that it must send.
    saves = saves.then(save);
  });
  // A click on Save leaves the focus in the text, so that typing goes on there.
  form.addEventListener('mousedown', event => {
    if (event.target.id === 'save') event.preventDefault();
  });
  form.addEventListener('input', ({target}) => {
    if (!isChecked(target)) return;
    refused = false;
    withdraw('Not checked yet');
  });
  form.addEventListener('checked', () => {
    if (refused) sayRefused();
  });
  addEventListener('keydown', event => {
    if (event.key?.toLowerCase() !== 's' || !(event.ctrlKey || event.metaKey) || event.altKey) return;
    event.preventDefault();
    form.requestSubmit();
  });
  addEventListener('beforeunload', event => {
    if (source.value !== savedText) event.preventDefault();
  });
}

if (byId('source')) setUpEditor(byId('source'));
