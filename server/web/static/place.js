// keepingPlace makes a change that the reader did not ask for, or did not ask for in that part of the page.
function keepingPlace(change) {
  const restorers = [holdScroll(), holdFocus(), watchControls()];
  change();
  for (const restore of restorers) restore();
}

function isInView(box) {
  return box.height > 0 && box.bottom > 0 && box.top < innerHeight;
}

// Safari anchors no scrolling, and other browsers anchor on the top of the view, whatever the reader is busy with.
function holdScroll() {
  const selection = getSelection(), selected = selection.isCollapsed ? null : selection.anchorNode?.parentElement;
  if (byId('composer') && !selected && innerHeight + scrollY >= document.body.scrollHeight - 60) return scrollToEnd;
  const focused = document.activeElement.closest('main *:not(#composer, #composer *)');
  // Someone who has not scrolled is waiting for what is drawn at the top, unless they are busy further down.
  const read = scrollY === 0 ? [] : document.elementsFromPoint(innerWidth / 2, innerHeight / 3).filter(element => element.matches('main *'));
  const anchors = [selected, focused, focused?.closest('[data-item]'), ...read].filter(Boolean)
    .map(element => ({element, box: element.getBoundingClientRect()})).filter(({box}) => isInView(box));
  return () => {
    const anchor = anchors.find(({element}) => element.isConnected);
    const moved = anchor ? anchor.element.getBoundingClientRect().top - anchor.box.top : 0;
    if (Math.abs(moved) >= 1) scrollBy(0, moved);
  };
}

function scrollToEnd() {
  scrollTo(0, document.body.scrollHeight);
}

// The focus of a control that goes away passes to something nearby that Enter does nothing on, and from which Tab goes on.
function holdFocus() {
  const focused = document.activeElement, heirs = [focused.closest('#composer')?.querySelector('textarea')];
  for (let element = focused; element?.matches('main *'); element = element.parentElement) {
    if (element.parentElement.matches('main, #conversation')) heirs.push(element.previousElementSibling);
    heirs.push(element.parentElement);
  }
  return () => {
    if (document.activeElement === focused && !focused.disabled) return;
    // A link that chose a step passes the focus to that step.
    const chosen = focused.matches('[data-in-place]') && !focused.isConnected ? document.querySelector('[data-in-place][aria-current]') : null;
    const isHeir = element => element?.isConnected && !element.disabled && (element === focused || !element.matches('a, button'));
    const heir = chosen ?? [focused, ...heirs].find(isHeir);
    if (!chosen && heir?.tabIndex < 0) heir.tabIndex = -1;
    heir?.focus({preventScroll: true});
  };
}
