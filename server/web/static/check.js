// A form with data-check is checked as it changes, and cannot be sent until the check has caught up.
function checkAsTyped(form) {
  const region = form.querySelector('[data-checked]'), refusal = form.querySelector('[data-refusal]');
  let latest;
  const check = async event => {
    if (event?.target.id === 'agent' || form.elements.tickets?.files.length === 0) return;
    if (event?.target.type === 'file') region.replaceChildren();
    latest?.abort();
    const {signal} = latest = new AbortController();
    region.ariaBusy = true;
    await sleep(200);
    try {
      const reply = await post(form.dataset.check, form, signal);
      refusal.replaceChildren();
      show(reply.status === 200 ? region : refusal, reply.html);
      if (reply.status === 200) region.ariaBusy = null;
    } catch (error) {
      if (!signal.aborted) sayUnreachable(form, error);
    }
  };
  form.addEventListener('input', check);
  // Enter in a field would press the first button, which may start spending.
  form.addEventListener('keydown', event => {
    if (event.key === 'Enter' && event.target.matches('input:not([type=file]), select')) event.preventDefault();
  });
  // Browsers put a chosen file back after going back in history.
  if (form.elements.tickets) addEventListener('pageshow', () => check());
}

document.querySelectorAll('form[data-check]').forEach(checkAsTyped);
