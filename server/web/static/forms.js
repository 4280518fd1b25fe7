// A form is sent without leaving the page, which so keeps its place, its focus and what has been entered on it.

// onceKeys has a key for each action, by which the server knows a repeat. The key lasts until an answer comes.
const onceKeys = new Map();

// lastConcluded is the latest request that a notice answered, and when.
let lastConcluded = {};

function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}

function sayUnreachable(form, error) {
  const text = `No answer came, and what you entered is still here. ${error.message}`, slot = form.querySelector('[data-refusal]');
  if (slot) slot.replaceChildren(create('p', {className: 'banner bad', role: 'alert', textContent: text}));
  else say('bad', `No answer came, so that may not have been done. It is safe to try again. ${error.message}`);
}

function sayingIfLate(answer) {
  let notice;
  const overdue = setTimeout(() => { notice = signingIn ? null : say('warn', 'That was sent, and the answer has not come yet.'); }, patience);
  return answer.finally(() => {
    clearTimeout(overdue);
    notice?.remove();
  });
}

async function sendInPlace(form, submitter) {
  if (form.ariaBusy) return;
  const address = submitter?.getAttribute('formaction') ?? form.getAttribute('action'), body = new FormData(form, submitter);
  const action = submitter ? purposeOf(submitter) : address, request = JSON.stringify([address, ...body]);
  if (request === lastConcluded.request && Date.now() - lastConcluded.at < doublePress) return;
  if (!onceKeys.has(action)) onceKeys.set(action, body.get('once') || randomKey());
  body.set('once', onceKeys.get(action));
  const draft = form.querySelector('[data-draft]'), sent = draft?.value;
  form.ariaBusy = true;
  showNotice();
  let reply;
  try {
    reply = await sayingIfLate(ask(address, {method: 'POST', body}));
  } catch (error) {
    form.ariaBusy = null;
    return keepingPlace(() => sayUnreachable(form, error));
  }
  const answer = parse(reply.html), question = answer.querySelector('[data-dialog]');
  if (reply.status < 300 || question) {
    onceKeys.set(action, randomKey());
    prolongPress();
  }
  if (reply.next) {
    // The form stays busy, since the page is still there to be pressed until the next one has loaded.
    return location.assign(reply.next);
  }
  if (reply.status === 200 && draft) dropSent(draft, sent);
  form.closest('dialog')?.close();
  keepingPlace(() => {
    form.ariaBusy = null;
    if (question) openDialog(question);
    else showAnswer(form, reply, answer);
  });
  if (reply.status !== 200) return;
  if (reply.notice) lastConcluded = {request, at: Date.now()};
  await refreshAndSay(reply.notice);
  if (draft) scrollToEnd();
}

// What was typed while the message was on its way stays.
function dropSent(draft, sent) {
  if (draft.value.startsWith(sent)) draft.setRangeText('', 0, sent.length, 'preserve');
}

// With a notice come the parts of the page that the action has changed. Any other answer is about the form itself.
function showAnswer(form, reply, answer) {
  const slot = form.querySelector('[data-refusal]');
  if (!reply.notice) return slot ? morph(slot, answer) : say('bad', answer.textContent.trim());
  slot?.replaceChildren();
  for (const part of [...answer.children]) {
    const old = byId(part.id), item = old?.closest('[data-item]');
    if (item) item.style.minHeight = `${item.getBoundingClientRect().height}px`;
    if (old) update(old, part);
  }
}

function openDialog(content) {
  const dialog = create('dialog', {ariaLabel: content.dataset.dialog});
  dialog.append(content);
  dialog.addEventListener('close', () => dialog.remove());
  dialog.querySelector('[data-close]').addEventListener('click', event => {
    event.preventDefault();
    dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
}

addEventListener('submit', event => {
  const form = event.target, question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  // Signing in and out change the whole page, and a search is a link.
  if (event.defaultPrevented || form.method !== 'post' || form.getAttribute('action').startsWith('/sign-')) return;
  event.preventDefault();
  if (!form.ariaBusy && (!question || confirm(question))) sendInPlace(form, event.submitter);
});

// Going back in history may bring a page back as it was left.
addEventListener('pageshow', event => {
  if (event.persisted) document.querySelectorAll('form[aria-busy]').forEach(form => form.removeAttribute('aria-busy'));
});
