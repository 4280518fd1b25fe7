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
if (byId('composer')) scrollTo(0, document.body.scrollHeight);
