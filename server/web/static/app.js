// The server draws everything. The script fetches it again, and changes the page only where it differs.
// The other script files are joined to this one, and share its scope.
'use strict';

const byId = id => document.getElementById(id);
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

function parse(html) {
  return create('template', {innerHTML: html}).content;
}

function show(region, html) {
  morph(region, parse(html));
}

// The page says that an answer is late after this many milliseconds.
const patience = 5000;

async function askOnce(address, options = {}) {
  // An upload takes as long as the connection needs.
  const signal = options.signal ?? (options.body?.has('tickets') ? null : AbortSignal.timeout(60_000));
  const reply = await fetch(address, {...options, signal, headers: {'Agentfleet-Fragment': '1', ...options.headers}});
  const header = name => reply.headers.get(name);
  if (!header('ETag') && !header('Agentfleet-Location')) throw new Error(`The server answered with HTTP ${reply.status}.`);
  return {status: reply.status, html: await reply.text(), tag: header('ETag'), next: header('Agentfleet-Location'), notice: header('Agentfleet-Notice')};
}

// A request that finds the session ended waits for the person to sign in, and is then sent again.
async function ask(address, options = {}) {
  for (;;) {
    const reply = await askOnce(address, options);
    if (reply.status !== 401) return reply;
    if (!options.method && !hasDraft()) location.reload();
    await signInAgain(reply.html);
  }
}

function post(address, form, signal) {
  return ask(address, {method: 'POST', body: new FormData(form), signal});
}

// hasDraft reports whether loading the page again would lose something that the person has entered.
function hasDraft() {
  const fields = document.querySelectorAll('textarea, input:not([type=checkbox], [type=radio])');
  return [...fields].some(field => field.value !== field.defaultValue);
}

let signingIn;

// All requests share one form, so that none of them draws it again while the token is typed.
// The form is not modal, so that a person who has no token left can still copy their draft.
function signInAgain(formHTML) {
  return signingIn ??= new Promise(resolve => {
    const panel = create('dialog', {id: 'signing-in', ariaLabel: 'Sign in again'}), holder = create('div');
    const reason = create('p', {className: 'banner warn', textContent: 'You have been signed out. What you entered is still on the page.'});
    const focused = document.activeElement;
    show(holder, formHTML);
    panel.append(reason, holder);
    document.body.append(panel);
    panel.show();
    // The rest of a sentence that is being typed must not go into the token's field.
    if (focused.matches('textarea, input')) focused.focus({preventScroll: true});
    panel.addEventListener('submit', async event => {
      event.preventDefault();
      const reply = await askOnce('/sign-in', {method: 'POST', body: new FormData(event.target)}).catch(() => ({}));
      if (reply.status === 401) return show(holder, reply.html);
      if (!reply.next) return reason.replaceChildren('The server cannot sign you in just now. Try again.');
      panel.remove();
      focused.focus({preventScroll: true});
      signingIn = null;
      resolve();
      showAccount();
    });
  });
}

// The new token may be another person's, and only a whole page has the name.
async function showAccount() {
  const page = await fetch(location.href).then(reply => reply.text()).catch(() => '');
  const top = parse(page).querySelector('.top:has(nav)');
  if (top) update(document.querySelector('.top'), top);
}

function sendMessage() {
  if (!byId('send').disabled) byId('send').click();
  else if (byId('message').value) say('info', 'Not sent yet, since the last turn is still open. Wait for it, or stop it.');
}

addEventListener('keydown', event => {
  if (event.target.id === 'message' && event.key === 'Enter' && !event.shiftKey && !event.isComposing) sendMessage();
  else if (event.key === '/' && byId('search') && !event.target.matches('input, textarea, select')) byId('search').focus();
  else if (event.key === 'Escape' && document.querySelector('.menu[open]')) document.querySelector('.menu[open]').open = false;
  else return;
  event.preventDefault();
});
