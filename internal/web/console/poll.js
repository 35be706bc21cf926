// A question that is asked again and again, while the page is in sight.

export const period = 1000;

// poll hands each answer of read to draw, or its error to fail. draw may return
// a longer pause. Nothing is asked before start, or after stop.
export function poll(read, draw, fail) {
  let timer;
  let running = false;
  let turn = 0; // so that a slow answer cannot replace a later one

  async function ask() {
    if (!running || document.hidden) return;
    const mine = turn;
    const { answer, error } = await read().then((answer) => ({ answer }), (error) => ({ error }));
    if (mine !== turn) return;
    const pause = error ? fail(error) : draw(answer);
    if (mine === turn) timer = setTimeout(ask, Math.max(period, pause ?? 0));
  }

  function refresh(delay = 0) {
    clearTimeout(timer);
    turn++;
    timer = setTimeout(ask, delay);
  }

  function run(on) {
    running = on;
    refresh();
  }

  document.addEventListener("visibilitychange", () => refresh());
  return { refresh, start: () => run(true), stop: () => run(false) };
}
