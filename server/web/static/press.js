// A press counts only on the control that the hand aimed at. These are the times, in milliseconds, within which a second
// press belongs to the first, a hand has not yet seen that the page moved, and a resting hand may press again out of impatience.
const doublePress = 800, reaction = 800, impatience = 3000;

const pressable = 'main a[href], button:not([type=button])';

// purposeOf is the same for two controls if pressing either does the same.
function purposeOf(control) {
  if (!control.form) return control.getAttribute('href');
  const fields = [...control.form.querySelectorAll('input:not([name=once])')].map(field => field.value);
  return [control.getAttribute('formaction') ?? control.form.getAttribute('action'), control.value, ...fields].join(' ');
}

// vacated lists the places that controls have just left.
let vacated = [];

function watchControls() {
  const before = [...document.querySelectorAll(pressable)].map(control => ({control, box: control.getBoundingClientRect()}))
    .filter(({box}) => isInView(box)).map(place => ({...place, purpose: purposeOf(place.control)}));
  return () => {
    const left = before.filter(({control, box, purpose}) => {
      const now = control.getBoundingClientRect();
      return Math.abs(now.x - box.x) + Math.abs(now.y - box.y) > 1 || purposeOf(control) !== purpose;
    });
    vacated = [...vacated.filter(({until}) => until > Date.now()), ...left.map(place => ({...place, until: Date.now() + reaction}))];
  };
}

// The last press is also kept in the tab's storage, since its second half may arrive on the next page.
let lastPress = {};
try {
  lastPress = JSON.parse(sessionStorage.lastPress);
} catch {
  // No press has been stored, or the browser forbids storage.
}
addEventListener('pagehide', () => {
  try {
    sessionStorage.lastPress = JSON.stringify(lastPress);
  } catch {
    // The browser forbids storage, so only this page was guarded.
  }
});

// prolongPress is for the answer to a press, which may change the page long after the press itself.
function prolongPress() {
  lastPress.at = Date.now();
}

const isAtLastPress = (x, y) => Math.hypot(x - lastPress.x, y - lastPress.y) < 12;

// Someone who moves the pointer away, scrolls or types is aiming anew.
addEventListener('pointermove', ({clientX, clientY}) => {
  if (!isAtLastPress(clientX, clientY)) lastPress = {};
});
addEventListener('input', () => { lastPress = {}; });
addEventListener('wheel', () => { [lastPress, vacated] = [{}, []]; }, {passive: true});

// Links may be followed in quick succession, as a pager's are.
function followsPress(control, x, y, within) {
  return isAtLastPress(x, y) && Date.now() - lastPress.at < within && (lastPress.sends || !!control.form);
}

function isSecondPress(control, x, y) {
  return followsPress(control, x, y, doublePress);
}

function isMisaimed(control, x, y) {
  const aimedAt = vacated.filter(({box, until}) => until > Date.now() && x >= box.left && x <= box.right && y >= box.top && y <= box.bottom);
  if (control.form && followsPress(control, x, y, impatience)) aimedAt.push(lastPress);
  return aimedAt.some(({purpose}) => purpose !== purposeOf(control));
}

addEventListener('click', event => {
  const control = event.target.closest(pressable), {clientX: x, clientY: y} = event;
  // A click that comes from the keyboard has no detail, and no place.
  if (!control || !event.detail) return;
  if (!isSecondPress(control, x, y)) {
    const misaimed = isMisaimed(control, x, y);
    // A click that is refused is remembered too, so that the next one on the same control counts.
    lastPress = {x, y, at: Date.now(), sends: !!control.form, purpose: purposeOf(control)};
    if (!misaimed) return;
    say('info', 'The page changed just as you clicked, so nothing was done.');
  }
  event.preventDefault();
  event.stopPropagation();
}, {capture: true});

// A key that is held down presses once.
addEventListener('keydown', event => {
  const presses = event.target.matches('a, button, input') || event.target.id === 'message' && !event.shiftKey;
  if (!event.repeat || event.key !== 'Enter' || !presses) return;
  event.preventDefault();
  event.stopPropagation();
}, {capture: true});
