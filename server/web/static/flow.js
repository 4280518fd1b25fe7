// A run's page keeps the chosen step in view: its box in the graph, and the top of its panel.
if (byId('flow')) {
  const panel = () => document.querySelector('#flow > [id^=detail-]');

  const showBox = () => {
    const graph = document.querySelector('#flow .graph'), node = graph.querySelector('[aria-current]');
    const frame = graph.getBoundingClientRect(), box = node.getBoundingClientRect();
    // A box that is in view stays where it is, since the pointer may be on it.
    if (box.top < frame.top || box.bottom > Math.min(frame.bottom, innerHeight)) graph.scrollTop += box.top - frame.top - 40;
    if (box.left < frame.left || box.right > frame.right) graph.scrollLeft += box.left - frame.left - 12;
  };

  const showPanel = () => {
    const heading = panel().querySelector('h2').getBoundingClientRect();
    if (heading.top < 0 || heading.bottom > innerHeight - 80) byId('flow').scrollIntoView();
  };

  // The server has chosen a step if the address names none. Naming it keeps that step over a reload or an action.
  history.replaceState(null, '', byId('content').dataset.live + location.hash);
  showBox();
  let shown = panel().id;
  new MutationObserver(() => {
    if (!panel() || panel().id === shown) return;
    shown = panel().id;
    showPanel();
    showBox();
    // The link to another step goes with the panel that it is in, and the focus would go with it.
    if (document.activeElement === document.body) document.querySelector('#flow .graph [aria-current]').focus({preventScroll: true});
  }).observe(byId('content'), {childList: true, subtree: true});
}
