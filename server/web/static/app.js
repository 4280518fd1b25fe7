// The server draws everything. This script fetches it again, and changes the page only where it differs.
'use strict';

const byId = id => document.getElementById(id);
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

// Morphing keeps the focus, the selection, typed text and open folds, which replacing would lose.
function morph(into, from) {
  let here = into.firstChild;
  for (const next of [...from.childNodes]) {
    const old = next.id ? [...into.children].find(child => child.id === next.id) : here?.id ? null : here;
    if (!old || old.nodeName !== next.nodeName) {
      into.insertBefore(next, here);
      continue;
    }
    // Moving a node would take its focus away, so what stood before it goes to the end instead.
    for (const passed of nodesBetween(here, old)) passed.id ? into.append(passed) : passed.remove();
    here = old.nextSibling;
    update(old, next);
  }
  for (const rest of nodesBetween(here, null)) rest.remove();
}

function nodesBetween(first, end) {
  const nodes = [];
  for (let node = first; node && node !== end; node = node.nextSibling) nodes.push(node);
  return nodes;
}

function update(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  } else if (next.matches('[data-keep]')) {
    old.classList.add('stale');
  } else if (!next.matches('[data-live], [data-refusal]')) {
    const isTheUsers = name => name === 'open' || name === 'aria-busy';
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name) && !isTheUsers(name)) old.removeAttribute(name);
    for (const {name, value} of next.attributes) if (old.getAttribute(name) !== value && !isTheUsers(name)) old.setAttribute(name, value);
    morph(old, next);
  }
}

function show(region, html) {
  const parsed = document.createElement('template');
  parsed.innerHTML = html;
  morph(region, parsed.content);
}

async function ask(address, options = {}) {
  const reply = await fetch(address, {...options, headers: {'Agentfleet-Fragment': '1', ...options.headers}});
  const isOurs = reply.headers.has('ETag') || reply.headers.has('Agentfleet-Location');
  if (!isOurs) throw new Error(`The server answered with HTTP ${reply.status}.`);
  return {status: reply.status, html: await reply.text(), tag: reply.headers.get('ETag'), next: reply.headers.get('Agentfleet-Location')};
}

// Polling, unlike an event stream, holds none of the few connections that a browser shares between tabs.
async function follow(region) {
  for (let tag = '', took = 0; ; await sleep(Math.max(region.dataset.every, took))) {
    if (document.hidden) continue;
    const start = Date.now(), address = region.dataset.live;
    const reply = await ask(address, {headers: {'If-None-Match': tag}, signal: AbortSignal.timeout(60_000)}).catch(() => ({}));
    took = Date.now() - start;
    byId('offline').hidden = reply.status < 500;
    if (reply.status === 401 || reply.status === 404) return location.reload();
    if (reply.status !== 200 || address !== region.dataset.live) continue;
    const wasAtEnd = innerHeight + scrollY >= document.body.scrollHeight - 60;
    show(region, reply.html);
    tag = reply.tag;
    if (wasAtEnd && byId('composer')) scrollTo(0, document.body.scrollHeight);
  }
}

function post(address, form, signal) {
  return ask(address, {method: 'POST', body: new FormData(form), signal});
}

function sayUnreachable(form, error) {
  const line = Object.assign(document.createElement('p'), {className: 'banner bad', role: 'alert'});
  line.textContent = `No answer came, and what you entered is still here. ${error.message}`;
  form.querySelector('[data-refusal]').replaceChildren(line);
}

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

// A refusal leaves the page as it is, with its file or its text.
async function sendInPlace(form) {
  if (form.ariaBusy || form.querySelector('[aria-busy] #start')) return;
  form.ariaBusy = true;
  try {
    const reply = await post(form.getAttribute('action'), form);
    if (reply.next) {
      delete form.dataset.unsaved;
      return location.assign(reply.next);
    }
    if (reply.status === 200) form.reset();
    show(form.querySelector('[data-refusal]'), reply.html);
  } catch (error) {
    sayUnreachable(form, error);
  } finally {
    form.ariaBusy = null;
  }
}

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

addEventListener('submit', event => {
  const form = event.target;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  else if (form.querySelector('[data-refusal]')) {
    event.preventDefault();
    sendInPlace(form);
  }
});

// Choosing a step keeps the page where it is scrolled to.
addEventListener('click', async event => {
  const link = event.target.closest('a[data-in-place]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const region = byId('content'), address = region.dataset.live = link.getAttribute('href');
  history.replaceState(null, '', address);
  const reply = await ask(address).catch(() => ({}));
  if (reply.status === 200 && address === region.dataset.live) show(region, reply.html);
});

addEventListener('keydown', event => {
  if (event.target.id === 'message' && event.key === 'Enter' && !event.shiftKey && !event.isComposing) byId('send').click();
  else if (event.key === '/' && byId('search') && !event.target.matches('input, textarea, select')) byId('search').focus();
  else if (event.key === 'Escape' && document.querySelector('.menu[open]')) document.querySelector('.menu[open]').open = false;
  else return;
  event.preventDefault();
});

document.querySelectorAll('[data-live]').forEach(follow);
document.querySelectorAll('form[data-check]').forEach(checkAsTyped);
if (byId('source')) setUpEditor(byId('source'));
if (byId('composer')) scrollTo(0, document.body.scrollHeight);
