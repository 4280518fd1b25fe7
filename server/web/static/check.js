// isChecked reports whether a change in a field can change the result of its form's check.
const isChecked = field => field.id !== 'agent' && !field.closest('[data-refusal]');

// A form with data-check is checked as it changes, and on a "recheck" event. Its data-checked region is busy until
// the check has caught up, and stale if the check fails. The form gets a "checked" event once the region is redrawn.
function checkAsTyped(form) {
  const region = form.querySelector('[data-checked]'), refusal = form.querySelector('[data-refusal]');
  let latest;
  const offerRetry = () => {
    const line = create('p', {className: 'banner warn'});
    const button = create('button', {type: 'button', className: 'link', textContent: 'Try again'});
    button.dataset.recheck = '';
    line.append(`${form.dataset.unchecked} `, button);
    refusal.append(line);
  };
  const check = async () => {
    latest?.abort();
    const {signal} = latest = new AbortController();
    refusal.replaceChildren();
    region.ariaBusy = true;
    await sleep(200);
    const reply = await post(form.dataset.check, form, signal).catch(error => ({error}));
    if (signal.aborted) return;
    const failed = reply.status !== 200;
    if (reply.error) sayUnreachable(form, reply.error);
    else show(failed ? refusal : region, reply.html);
    if (failed) offerRetry();
    region.classList.toggle('stale', failed);
    region.ariaBusy = null;
    form.dispatchEvent(new Event('checked'));
  };
  form.addEventListener('recheck', check);
  form.addEventListener('click', ({target}) => {
    if (target.matches('[data-recheck]')) check();
  });
  form.addEventListener('input', ({target}) => {
    const awaitsFile = form.elements.tickets?.files.length === 0 && !latest;
    if (isChecked(target) && !awaitsFile) check();
  });
  // Enter in a field would press the first button, which may start spending.
  form.addEventListener('keydown', event => {
    if (event.key === 'Enter' && event.target.matches('input:not([type=file]), select') && isChecked(event.target)) event.preventDefault();
  });
}

document.querySelectorAll('form[data-check]').forEach(checkAsTyped);
