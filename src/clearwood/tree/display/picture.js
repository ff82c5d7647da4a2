// Draws each picture on the page that is not drawn yet. It defines no global and uses no id, so
// any number can share a page. Users' text only ever becomes text nodes.
(() => {
  "use strict";

  const LEVEL_WIDTH = 200; // Pixels for each level that the first view of a diagram unfolds.
  // How many branches may end in view: at the start, after "Unfold all", and on paper.
  const FIRST_VIEW = 16, FULL_VIEW = 1500, PRINTED = 80;
  const PAGE = 12; // Children that a node shows before it offers more.
  const PATH_ENDS = 4; // Conditions that are kept at each end of a long path.
  // Okabe and Ito's colours, which colour-blind readers can tell apart.
  const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b6b6b"];

  const classColour = (code) => COLOURS[code] ?? `hsl(${(code * 137.5) % 360} 55% ${38 + (code % 3) * 11}%)`;
  const scaleColour = (position) => `color-mix(in oklab, ${COLOURS[5]} ${100 * position}%, ${COLOURS[0]})`;
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const grouped = (digits) => Number(digits).toLocaleString("en");
  const percent = (share) => `${+(100 * share).toFixed(share > 0.999 || share < 0.001 ? 2 : 1)}%`;

  function make(tag, className, ...content) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...content);
    return element;
  }

  function coloured(element, colour) {
    if (colour) element.style.setProperty("--colour", colour);
    return element;
  }

  function bar(parts) {
    return make("div", "bar", ...parts.map(([colour, share]) => {
      const part = coloured(make("span"), colour);
      part.style.width = `${100 * share}%`;
      return part;
    }));
  }

  function readNodes({ nodes: records, classes }) {
    const nodes = new Map();
    for (const [number, above, rows, below, condition, answer, support, value, whole] of records) {
      const parent = nodes.get(above);
      const node = { number, parent, rows, below, condition, answer, support, value, whole, children: [] };
      node.depth = parent ? parent.depth + 1 : 0;
      if (Array.isArray(value)) node.parts = value.map(([code, share]) => [classColour(code), share]);
      else node.parts = value === null ? [] : [[scaleColour(value), 0.03 + 0.97 * value]];
      if (typeof value === "number") node.answer = answer.replace(/^-?\d{5,}/, grouped);
      // Under a threshold, the answer need not be the commonest class.
      const answered = Array.isArray(value) ? value.findIndex(([code]) => classes[code] === answer) : 0;
      node.colour = node.parts[Math.max(answered, 0)]?.[0];
      parent?.children.push(node);
      nodes.set(number, node);
    }
    for (const { children } of nodes.values()) {
      if (children.length > PAGE) children.sort((one, other) => other.rows - one.rows);
    }
    return nodes;
  }

  /** The nodes from the root down to this one. */
  function pathTo(node) {
    const path = [];
    for (; node; node = node.parent) path.push(node);
    return path.reverse();
  }

  /** Each node of a path through `show`, with the middle of a long one left out. */
  function abridged(path, show) {
    const hidden = path.length - 2 * PATH_ENDS;
    if (hidden < 2) return path.map(show);
    const ends = [path.slice(0, PATH_ENDS), path.slice(-PATH_ENDS)].map((end) => end.map(show));
    return [...ends[0], `… ${counted(hidden, "more condition")} …`, ...ends[1]];
  }

  /** What the panel says about one node. */
  function about(node, data) {
    const verb = node.below ? "would answer" : "answers";
    const path = abridged(pathTo(node.parent).slice(1), (step) =>
      Object.assign(make("button", "", make("bdi", "", step.condition)), { name: "step", value: step.number }));
    const answer = make(data.classes.length ? "q" : "span", "", make("bdi", "", node.answer));
    const parts = [make("p", "title", `Node ${node.number} ${verb} `, answer, ` (${node.support})`)];
    if (node.parent) parts.push(make("p", "whole", "Its condition: ", make("bdi", "", node.whole || node.condition)));
    if (data.classes.length && node.rows) {
      parts.push(make("p", "shares", ...node.value.map(([code, share]) =>
        coloured(make("span", "key", make("bdi", "", data.classes[code]), `: ${percent(share)}`), classColour(code)))));
    }
    const why = data.reasons[node.number];
    const call = `explain.split(model, X, y, node=${node.number})`;
    if (why) {
      parts.push(make("p", "", why.reason));
      if (why.splits.length) parts.push(splitTable(why));
      if (why.others) parts.push(make("p", "path", `${counted(why.others, "more column")} did no better.`));
    } else if (!node.below) {
      parts.push(make("p", "", "This is a leaf: the rows that get here are not split further."));
    } else {
      const scope = data.explained ? "This page has the splits that lost for the fullest nodes only. " : "";
      parts.push(make("p", "", `${scope}To see the splits that lost here, call `, make("code", "", call), "."));
    }
    if (node.below && !node.children.length) {
      parts.push(make("p", "", `The ${counted(node.below, "node")} below it are left out of the picture.`));
    }
    if (path.length) parts.push(make("p", "path", "The way here: ", ...path.flatMap((step) => [step, " › "]), "this node"));
    return parts;
  }

  function splitTable({ measure, splits }) {
    const best = Math.max(...splits.map(([, score]) => score)) || 1;
    const decimals = Math.max(0, 3 - Math.floor(Math.log10(best)));
    const written = (score) => (decimals > 8 || best > 1e15
      ? score.toExponential(3)
      : score.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals }));
    const head = ["Best split of each column", measure, ""].map((text) => make("th", "", text));
    const rows = splits.map(([words, score, chosen]) => make("tr", chosen ? "chosen" : "",
      make("td", "", make("bdi", "", words), chosen ? " ✓\u00a0chosen" : ""),
      make("td", "", written(score)),
      make("td", "meter", bar([[null, Math.max(score / best, 0)]]))));
    return make("table", "", make("tr", "", ...head), ...rows);
  }

  function legend({ classes, target }) {
    const key = (text, colour) => coloured(make("bdi", "key", text), colour);
    if (classes.length > 30) return [make("bdi", "", target), `has ${classes.length} classes.`];
    const keys = classes.length
      ? classes.map((label, code) => key(label, classColour(code)))
      : [key("low", scaleColour(0)), key("high", scaleColour(1))];
    return [make("span", "", make("bdi", "", target), ":"), ...keys];
  }

  class Picture {
    constructor(host) {
      this.data = JSON.parse(host.querySelector('script[type="application/json"]').textContent);
      this.nodes = readNodes(this.data);
      this.root = this.nodes.get(0);
      // A shadow root takes the place of the host's own content, the tree as text.
      const shadow = host.attachShadow({ mode: "open" });
      shadow.innerHTML = this.data.frame; // picture.html and picture.css, with nothing of the user's.
      this.find = (selector) => shadow.querySelector(selector);
      [this.window, this.tree, this.panel] = [".window", ".tree", ".panel"].map(this.find);
      this.find(".legend").append(...(this.root.parts.length ? legend(this.data) : []));
      this.find(".tools").hidden = this.nodes.size === 1;
      this.listen();
      this.reset();
      new ResizeObserver(() => requestAnimationFrame(() => this.resize())).observe(host);
    }

    listen() {
      const [picture, input] = [".picture", "input"].map(this.find);
      picture.addEventListener("click", (event) => this.click(event));
      picture.addEventListener("keydown", (event) => event.key === "Escape" && this.unpin());
      this.tree.addEventListener("keydown", (event) => this.press(event));
      this.tree.addEventListener("pointermove", (event) => {
        if (event.pointerType === "mouse" && event.buttons === 1) this.window.scrollLeft -= event.movementX;
      });
      input.addEventListener("input", () => input.setCustomValidity(
        this.nodes.has(input.valueAsNumber) ? "" : "The picture has no node with this number."));
      this.find(".tools").addEventListener("submit", (event) => {
        event.preventDefault();
        this.select(this.nodes.get(input.valueAsNumber));
      });
      // Browsers differ in which of these they announce printing by.
      addEventListener("beforeprint", () => this.print(true));
      addEventListener("afterprint", () => this.print(false));
      matchMedia("print").addEventListener("change", (event) => this.print(event.matches));
    }

    get isNarrow() {
      return this.window.clientWidth < 3 * LEVEL_WIDTH;
    }

    reset() {
      this.width = this.window.clientWidth;
      this.isOutline = this.isNarrow;
      this.current = this.selected = this.root;
      this.panel.classList.remove("pinned");
      this.find(".about").replaceChildren(...about(this.root, this.data));
      if (this.isOutline) this.unfold(FIRST_VIEW / 2);
      else this.unfold(FIRST_VIEW, Math.floor(this.width / LEVEL_WIDTH));
    }

    resize() {
      const [before, width] = [this.width, this.window.clientWidth];
      if (!width || width === before || this.onScreen) return;
      if (!before) return this.reset(); // A notebook may lay out a cell after it ran.
      this.width = width;
      if (this.isNarrow !== before < 3 * LEVEL_WIDTH) this.lay(this.isNarrow);
    }

    /** Paper gets an outline, which can run over several pages. Then the screen's view returns. */
    print(starts) {
      if (starts === Boolean(this.onScreen)) return;
      if (starts) {
        this.onScreen = [this.open, this.listed, this.isOutline, this.current, this.scale];
        this.isOutline = true;
        return this.unfold(PRINTED);
      }
      [this.open, this.listed, this.isOutline, this.current, this.scale] = this.onScreen;
      this.onScreen = null;
      this.draw();
      this.zoom(this.scale);
    }

    /** Unfold the fullest nodes, until `room` branches end in view. */
    unfold(room, levels = this.nodes.size) {
      const page = room > FIRST_VIEW ? room : PAGE;
      [this.open, this.listed, this.current] = [new Set(), new Map(), this.root];
      for (const node of [...this.nodes.values()].sort((one, other) => other.rows - one.rows)) {
        const added = Math.min(node.children.length, page) - 1;
        const fits = this.open.has(node.parent) && node.depth < levels - 1 && added < room;
        this.listed.set(node, page);
        if (added < 0 || !(fits || node === this.root)) continue;
        this.open.add(node);
        room -= added;
      }
      this.lay(this.isOutline);
    }

    lay(isOutline) {
      this.isOutline = isOutline;
      this.draw();
      this.zoom(isOutline ? 1 : this.fitting());
    }

    /** The scale at which all that is unfolded fits the width. */
    fitting() {
      this.tree.style.zoom = 1;
      const [room, needed] = [this.window.clientWidth, this.window.scrollWidth];
      return needed > room ? 0.98 * room / needed : 1;
    }

    zoom(scale) {
      this.tree.style.zoom = this.scale = Math.min(Math.max(scale, 0.1), 2);
      this.find("[name=fit]").textContent = `${Math.round(100 * this.scale)}%`;
    }

    /** Every card in view becomes a cell of one flat grid, so that no depth is too great. */
    draw() {
      const cells = [], stack = [this.root];
      this.onPath = new Set(pathTo(this.selected));
      let row = 1;
      while (stack.length) {
        const node = stack.pop();
        const cell = make("div", "branch", node.moreOf ? node.card : this.card(node));
        const children = this.open.has(node) ? this.childrenInView(node) : [];
        Object.assign(node, { cell, inView: children, start: row });
        cell.classList.toggle("first", !node.parent || node.parent.inView[0] === node);
        cell.classList.toggle("last", !node.parent || node.parent.inView.at(-1) === node);
        Object.assign(node.card, { role: "treeitem", ariaLevel: node.depth + 1, node });
        cells.push(node);
        stack.push(...children.toReversed());
        if (!children.length) row += 1;
      }
      for (const node of cells.toReversed()) {
        node.end = node.inView.at(-1)?.end ?? node.start + 1;
        node.cell.style.cssText = `--depth: ${node.depth}; grid-area: ${node.start} / ${node.depth + 1} / ${node.end}`;
      }
      this.items = cells; // From top to bottom, for the arrow keys.
      this.tree.className = `tree ${this.isOutline ? "outline" : "diagram"}`;
      this.tree.replaceChildren(...cells.map((node) => node.cell));
      this.find("[name=layout]").textContent = this.isOutline ? "Diagram" : "Outline";
      const count = cells.filter((node) => !node.moreOf).length;
      this.find(".caption").textContent = this.data.caption + (count < this.nodes.size ? ` In view: ${counted(count, "node")}.` : "");
      this.focus(this.current, false);
    }

    /** A node's first children, and in place of the others a card that offers them. */
    childrenInView(node) {
      const listed = node.children.slice(0, this.listed.get(node));
      const rest = node.children.length - listed.length;
      const card = rest && make("div", "node more", `Show more of the other ${grouped(rest)}`);
      return rest ? [...listed, { moreOf: node, parent: node, depth: node.depth + 1, children: [], card }] : listed;
    }

    card(node) {
      const answer = coloured(make("bdi", node.colour ? "answer key" : "answer", node.answer), node.colour);
      const card = make("div", "node",
        make("span", "number", `#${node.number}`),
        make("div", "condition", this.onScreen && node.whole.length < 600 && node.whole || node.condition),
        make("div", "outcome", answer, " ", make("span", "support", `(${node.support})`)));
      if (node.rows && node.parts.length) card.append(bar(node.parts));
      card.classList.toggle("leaf", !node.below);
      card.classList.toggle("empty", !node.rows);
      card.classList.toggle("on-path", this.onPath.has(node));
      card.dataset.node = node.number;
      card.ariaSelected = node === this.selected;
      if (node.children.length) {
        const isOpen = this.open.has(node);
        const title = `${isOpen ? "Fold" : "Unfold"}: ${counted(node.below, "node")} below`;
        card.ariaExpanded = isOpen;
        card.append(Object.assign(make("span", "fold", isOpen ? "−" : "+"), { title, ariaHidden: true }));
      }
      return (node.card = coloured(card, node.colour));
    }

    /** Make a node's card the one that Tab stops at, and bring it out from under the panel. */
    focus(node, takesFocus = true) {
      for (const item of this.items) item.card.tabIndex = item === node ? 0 : -1;
      this.current = node.moreOf ?? node;
      if (!takesFocus) return;
      node.card.focus({ preventScroll: true });
      node.card.scrollIntoView({ block: "nearest", inline: "nearest" });
      const [card, panel, tools] = [node.card, this.panel, this.find(".tools")].map((each) => each.getBoundingClientRect());
      scrollBy(0, Math.min(Math.max(card.bottom + 8 - panel.top, 0), card.top - tools.bottom));
    }

    /** Unfold the way to a node, and go there. */
    moveTo(node) {
      for (const step of pathTo(node).slice(1)) {
        this.open.add(step.parent);
        this.listed.set(step.parent, Math.max(this.listed.get(step.parent), step.parent.children.indexOf(step) + 1));
      }
      this.draw();
      this.focus(node);
    }

    select(node) {
      if (node.moreOf) {
        const listed = this.listed.get(node.moreOf);
        this.listed.set(node.moreOf, 4 * listed);
        return this.moveTo(node.moreOf.children[listed]);
      }
      this.selected = node;
      this.find(".about").replaceChildren(...about(node, this.data));
      this.panel.classList.add("pinned");
      this.panel.scrollTop = 0;
      this.moveTo(node);
    }

    unpin() {
      this.panel.classList.remove("pinned");
      this.current.card.focus({ preventScroll: true });
    }

    toggle(node) {
      if (!this.open.delete(node)) this.open.add(node);
      this.moveTo(node);
      if (this.open.has(node)) node.inView[0].card.scrollIntoView({ block: "nearest", inline: "nearest" });
    }

    click({ target }) {
      const [card, button] = [target.closest(".node"), target.closest("button")];
      if (card) return target.closest(".fold") ? this.toggle(card.node) : this.select(card.node);
      ({
        unfold: () => this.unfold(FULL_VIEW),
        restart: () => this.reset(),
        layout: () => this.lay(!this.isOutline),
        smaller: () => this.zoom(this.scale / 1.25),
        larger: () => this.zoom(this.scale * 1.25),
        fit: () => this.zoom(this.fitting()),
        step: () => this.select(this.nodes.get(Number(button.value))),
        close: () => this.unpin(),
      })[button?.name]?.();
    }

    /** The keys of the WAI-ARIA tree view pattern. */
    press(event) {
      const { node } = event.target;
      const step = (by) => this.focus(this.items[this.items.indexOf(node) + by] ?? node);
      const action = {
        ArrowDown: () => step(1),
        ArrowUp: () => step(-1),
        ArrowRight: () => node.children.length && (this.open.has(node) ? step(1) : this.toggle(node)),
        ArrowLeft: () => (this.open.has(node) ? this.toggle(node) : this.focus(node.parent ?? node)),
        Home: () => this.focus(this.root),
        End: () => this.focus(this.items.at(-1)),
        Enter: () => this.select(node),
        " ": () => this.select(node),
      }[event.key];
      if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
      action();
    }
  }

  for (const host of document.querySelectorAll(".clearwood-tree")) {
    if (!host.shadowRoot && host.querySelector("script")) new Picture(host);
  }
})();
