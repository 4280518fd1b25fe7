function setUpNewBatch(form) {
  const preview = byId('preview');
  // A batch starts only from a preview that describes the form as it is now.
  form.addEventListener('submit', event => {
    if (byId('start')?.disabled === false && !preview.ariaBusy) return;
    event.preventDefault();
  });
  form.addEventListener('checked', () => {
    if (preview.matches('.stale') && byId('start')) byId('start').disabled = true;
    history.replaceState([...preview.querySelectorAll(':checked')].map(({name, value}) => ({name, value})), '');
  });
  // After going back in history, a browser puts the file and the fixed fields back, but not the ticks in the preview.
  addEventListener('pageshow', () => {
    if (form.elements.tickets.files.length === 0) return;
    for (const tick of byId('facets') ? [] : history.state ?? []) {
      preview.append(create('input', {type: 'checkbox', checked: true, hidden: true, ...tick}));
    }
    form.dispatchEvent(new Event('recheck'));
  });
}

if (byId('new-batch')) setUpNewBatch(byId('new-batch'));
