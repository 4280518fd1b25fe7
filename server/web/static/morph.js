// Morphing keeps the focus, the selection, typed text, open folds and scrolled panels, which replacing would lose.
function morph(into, from) {
  const olds = [...into.childNodes], nexts = [...from.childNodes], partners = pair(olds, nexts), paired = new Set(partners.values());
  const spare = olds.filter(old => !paired.has(old) && !isAnswered(old));
  for (const old of spare) old.remove();
  // Moving a node would take its focus away, so the other nodes are put around those that are paired.
  let after = null;
  for (const next of nexts.reverse()) {
    const old = partners.get(next) ?? (next.id ? spare.find(node => node.id === next.id && node.nodeName === next.nodeName) : null);
    if (!partners.has(next)) into.insertBefore(old ?? next, after);
    if (old) update(old, next);
    after = old ?? next;
  }
}

// An item that is being answered, or has been, stays on the page after the server has dropped it.
function isAnswered(node) {
  return node.matches?.('[data-item]:has([data-final], form[aria-busy])');
}

// pair finds the old node that each new one continues, keeping the order, so that the pairs are as alike as they can be.
function pair(olds, nexts) {
  const describe = node => ({
    // A form never turns into another, since its focused button would then do something else.
    kind: [node.nodeName, node.getAttribute?.('id'), node.getAttribute?.('action')].join(),
    named: node.hasAttribute?.('id'), look: node.getAttribute?.('class'), text: node.textContent, blank: !node.tagName && !node.textContent.trim(),
  });
  const likeness = (a, b) => {
    if (a.kind !== b.kind || a.blank !== b.blank) return 0;
    if (a.blank) return 1;
    return a.named ? 1000 : 100 + 100 * (a.look === b.look) + 200 * (a.text === b.text);
  };
  const a = olds.map(describe), b = nexts.map(describe), partners = new Map();
  let i = 0, j = 0;
  const isSame = () => a[i].kind === b[j].kind && (a[i].named || a[i].text === b[j].text);
  while (i < a.length && j < b.length && isSame()) partners.set(nexts[j++], olds[i++]);

  // The best total for the nodes from x and y on is in best[x - start][y - start].
  const start = i, best = Array.from({length: a.length - start + 1}, () => new Uint32Array(b.length - start + 1));
  const bestFrom = (x, y) => best[x - start][y - start];
  for (let x = a.length - 1; x >= start; x--) {
    for (let y = b.length - 1; y >= start; y--) {
      best[x - start][y - start] = Math.max(likeness(a[x], b[y]) + bestFrom(x + 1, y + 1), bestFrom(x + 1, y), bestFrom(x, y + 1));
    }
  }
  while (i < a.length && j < b.length) {
    const alike = likeness(a[i], b[j]);
    if (alike && bestFrom(i, j) === alike + bestFrom(i + 1, j + 1)) partners.set(nexts[j++], olds[i++]);
    else if (bestFrom(i, j) === bestFrom(i + 1, j)) i++;
    else j++;
  }
  return partners;
}

function update(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    // Only the end that differs is replaced, so that a selection in a text that grows is kept.
    if (old.data === next.data) return;
    let same = 0;
    while (old.data[same] === next.data[same]) same++;
    old.replaceData(same, old.length, next.data.slice(same));
  } else if (next.matches('[data-keep]')) {
    old.classList.add('stale');
  } else if (!next.matches('[data-live], [data-refusal]') && !old.matches('[data-final]')) {
    const isTheBrowsers = name => ['open', 'aria-busy', 'style'].includes(name) || name === 'tabindex' && old.tabIndex < 0;
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name) && !isTheBrowsers(name)) old.removeAttribute(name);
    for (const {name, value} of next.attributes) if (old.getAttribute(name) !== value && !isTheBrowsers(name)) old.setAttribute(name, value);
    morph(old, next);
  }
}
