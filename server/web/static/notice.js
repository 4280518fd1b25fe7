// A notice that reports nothing wrong goes away after this many milliseconds.
const noticeLife = 12_000;

// showNotice takes a notice as the server encodes it, or nothing to clear the one that is shown.
function showNotice(encoded) {
  byId('notice')?.remove();
  if (!encoded) return;
  const fields = new URLSearchParams(encoded), tone = fields.get('tone');
  const notice = create('p', {id: 'notice', className: `banner ${tone}`, textContent: fields.get('text')});
  const dismiss = create('button', {type: 'button', className: 'quiet small dismiss', ariaLabel: 'Dismiss', title: 'Escape'});
  dismiss.addEventListener('click', () => notice.remove());
  notice.dataset.notice = encoded;
  notice.append(dismiss);
  byId('messages').append(notice);
  if (tone === 'good' || tone === 'info') setTimeout(() => notice.remove(), noticeLife);
  return notice;
}

function say(tone, text) {
  return showNotice(String(new URLSearchParams({tone, text})));
}

addEventListener('keydown', event => {
  if (event.key === 'Escape') showNotice();
});

showNotice(byId('notice')?.dataset.notice);
