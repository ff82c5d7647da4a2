// Draws each picture on the page that is not drawn yet. It defines no global and uses no id, so
// any number can share a page. Users' text only ever becomes text nodes.
(() => {
  "use strict";

  const COLUMN_WIDTH = 215; // Pixels that a level takes, side by side
  const INDENT = 16; // and in the outline.
  const FIRST_VIEW = 12; // Branches that end in view at the start,
  const FULL_VIEW = 1500; // and after "Unfold all".
  const FIRST_LEVELS = 5; // Levels in view at the start.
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

  function readNodes(records) {
    const nodes = new Map();
    for (const [number, above, rows, below, condition, answer, support, value] of records) {
      const parent = nodes.get(above);
      const node = { number, parent, rows, below, condition, answer, support, value, children: [] };
      node.depth = parent ? parent.depth + 1 : 0;
      if (Array.isArray(value)) node.parts = value.map(([code, share]) => [classColour(code), share]);
      else node.parts = value === null ? [] : [[scaleColour(value), 0.03 + 0.97 * value]];
      if (typeof value === "number") node.answer = answer.replace(/^-?\d{5,}/, grouped);
      node.colour = node.parts[0]?.[0];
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

  const joined = (items, separator) => items.flatMap((item, place) => (place ? [separator, item] : [item]));

  /** What the panel says about one node. */
  function about(node, data) {
    const verb = node.below ? "would answer" : "answers";
    const path = abridged(pathTo(node).slice(1), (step) => make("bdi", "", step.condition));
    const answer = make(data.classes.length ? "q" : "span", "", make("bdi", "", node.answer));
    const parts = [make("p", "title", `Node ${node.number} ${verb} `, answer, ` (${node.support})`)];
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
    if (path.length) parts.push(make("p", "path", "The way here: ", ...joined(path, " › ")));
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
      this.nodes = readNodes(this.data.nodes);
      this.root = this.nodes.get(0);
      this.depth = this.data.nodes.reduce((most, [number]) => Math.max(most, this.nodes.get(number).depth), 0);
      // A shadow root takes the place of the host's own content, the tree as text.
      const shadow = host.attachShadow({ mode: "open" });
      shadow.innerHTML = this.data.frame; // picture.html and picture.css, with nothing of the user's.
      this.find = (selector) => shadow.querySelector(selector);
      this.tree = this.find(".tree");
      this.panel = this.find(".panel");
      this.find(".caption").append(this.data.caption);
      this.find(".legend").append(...(this.root.parts.length ? legend(this.data) : []));
      this.find(".tools").hidden = !this.depth;
      this.listen();
      this.width = this.tree.clientWidth;
      this.reset(false);
      new ResizeObserver(() => requestAnimationFrame(() => this.resize())).observe(host);
    }

    listen() {
      this.tree.addEventListener("click", (event) => this.click(event));
      this.tree.addEventListener("keydown", (event) => this.press(event));
      this.find(".unfold").addEventListener("click", () => this.reset(true));
      this.find(".reset").addEventListener("click", () => this.reset(false));
      this.find(".close").addEventListener("click", () => this.unpin());
      const input = this.find("input");
      input.addEventListener("input", () => input.setCustomValidity(
        this.nodes.has(input.valueAsNumber) ? "" : "The picture has no node with this number."));
      this.find(".tools").addEventListener("submit", (event) => {
        event.preventDefault();
        this.select(this.nodes.get(input.valueAsNumber));
      });
    }

    /** Choose the layout, and how many levels it can show at once. */
    measure() {
      const columns = Math.min(FIRST_LEVELS, Math.floor(this.width / COLUMN_WIDTH));
      this.isOutline = columns < 3 || (this.showsAll && this.depth >= columns);
      const indents = Math.max(5, Math.min(40, Math.floor((this.width - 200) / INDENT)));
      this.levels = Math.min(this.depth + 1, this.isOutline ? indents : columns);
    }

    resize() {
      const [wasUnseen, width] = [!this.width, this.tree.clientWidth];
      if (!width || width === this.width) return;
      this.width = width;
      if (wasUnseen) return this.reset(false); // A notebook may lay out a cell after it ran.
      this.measure();
      this.reveal(this.current);
      this.draw(this.tree.matches(":focus-within"));
    }

    /** Start at the root, and unfold the fullest nodes while the view has room. */
    reset(showsAll) {
      this.showsAll = showsAll;
      this.measure();
      this.top = this.current = this.selected = this.root;
      for (const node of this.nodes.values()) [node.open, node.listed] = [false, showsAll ? FULL_VIEW : PAGE];
      const levels = showsAll ? this.levels : Math.min(this.levels, FIRST_LEVELS);
      let room = (showsAll ? FULL_VIEW : this.isOutline ? FIRST_VIEW / 2 + 2 : FIRST_VIEW) - 1;
      for (const node of [...this.nodes.values()].sort((one, other) => other.rows - one.rows)) {
        const added = Math.min(node.children.length, node.listed) - 1;
        const isInView = (node.parent?.open ?? true) && node.depth < levels - 1;
        node.open = isInView && added > 0 && (added <= room || node === this.root);
        if (node.open) room -= added;
      }
      this.panel.classList.remove("pinned");
      this.find(".about").replaceChildren(...about(this.root, this.data));
      this.draw(false);
    }

    isUnfolded(node) {
      return node.open && node.depth - this.top.depth < this.levels - 1;
    }

    /** Unfold the way to a node, and slide the levels in view until they include it. */
    reveal(node) {
      const path = pathTo(node);
      for (const step of path.slice(1)) {
        step.parent.open = true;
        step.parent.listed = Math.max(step.parent.listed, step.parent.children.indexOf(step) + 1);
      }
      const highest = Math.max(0, node.depth - this.levels + 1);
      this.top = path[Math.max(highest, Math.min(this.top.depth, node.depth))];
    }

    draw(takesFocus) {
      this.items = []; // The cards from top to bottom, for the arrow keys.
      this.onPath = new Set(pathTo(this.selected));
      this.tree.className = `tree ${this.isOutline ? "outline" : "columns"}`;
      this.tree.style.setProperty("--levels", this.levels);
      this.tree.replaceChildren(this.branch(this.top));
      const above = this.find(".above");
      above.hidden = this.top === this.root;
      above.replaceChildren("Above: ", ...joined(abridged(pathTo(this.top.parent), (node) => {
        const button = make("button", "", make("bdi", "", node.condition));
        button.addEventListener("click", () => this.moveTo(node));
        return button;
      }), " › "));
      this.focus(this.current.card, takesFocus);
    }

    /** A node with what is unfolded below it. It recurses no deeper than the levels in view. */
    branch(node) {
      const branch = make("div", "branch", this.card(node));
      if (!this.isUnfolded(node)) return branch;
      const family = make("div", "family", ...node.children.slice(0, node.listed).map((child) => this.branch(child)));
      const rest = node.children.length - node.listed;
      if (rest > 0) {
        const more = this.item(make("div", "node more", `Show more of the other ${rest.toLocaleString("en")}`), node.depth + 1);
        more.moreOf = node;
        family.append(make("div", "branch", more));
      }
      branch.append(family);
      return branch;
    }

    card(node) {
      const answer = coloured(make("bdi", node.colour ? "answer key" : "answer", node.answer), node.colour);
      const card = make("div", "node",
        make("div", "condition", node.condition),
        make("div", "outcome", answer, " ", make("span", "support", `(${node.support})`)));
      if (node.rows && node.parts.length) card.append(bar(node.parts));
      card.classList.toggle("leaf", !node.below);
      card.classList.toggle("empty", !node.rows);
      card.classList.toggle("on-path", this.onPath.has(node));
      card.title = node.condition; // A long one is cut short on the card.
      card.dataset.node = node.number;
      card.ariaSelected = node === this.selected;
      if (node.children.length) {
        const isUnfolded = Boolean(this.isUnfolded(node));
        const fold = make("span", "fold", isUnfolded ? "−" : "+");
        fold.title = `${isUnfolded ? "Fold" : "Unfold"}: ${counted(node.below, "node")} below`;
        fold.ariaHidden = true;
        card.ariaExpanded = isUnfolded;
        card.append(fold);
      }
      [card.node, node.card] = [node, card];
      return this.item(coloured(card, node.colour), node.depth);
    }

    item(card, depth) {
      Object.assign(card, { role: "treeitem", ariaLevel: depth + 1, tabIndex: -1 });
      this.items.push(card);
      return card;
    }

    /** Make a card the one that Tab stops at. */
    focus(card, takesFocus = true) {
      for (const item of this.items) item.tabIndex = item === card ? 0 : -1;
      this.current = card.node ?? card.moreOf;
      if (!takesFocus) return;
      card.focus({ preventScroll: true });
      card.scrollIntoView({ block: "nearest" });
    }

    moveTo(node) {
      this.current = node;
      this.reveal(node);
      this.draw(true);
    }

    select(node) {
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
      if (this.isUnfolded(node)) node.open = false;
      else this.reveal(node.children[0]);
      this.moveTo(node);
    }

    activate(card) {
      if (card.node) return this.select(card.node);
      const { children, listed } = card.moreOf;
      card.moreOf.listed *= 4;
      this.moveTo(children[listed]);
    }

    click({ target }) {
      const card = target.closest(".node");
      if (target.closest(".fold")) this.toggle(card.node);
      else if (card) this.activate(card);
    }

    /** The keys of the WAI-ARIA tree view pattern. */
    press(event) {
      const card = event.target;
      const { node } = card;
      const parent = node ? node.parent : card.moreOf;
      const step = (by) => this.focus(this.items[this.items.indexOf(card) + by] ?? card);
      const action = {
        ArrowDown: () => step(1),
        ArrowUp: () => (node === this.top && parent ? this.moveTo(parent) : step(-1)),
        ArrowRight: () => node?.children.length && (this.isUnfolded(node) ? step(1) : this.toggle(node)),
        ArrowLeft: () => (node && this.isUnfolded(node) ? this.toggle(node) : parent && this.moveTo(parent)),
        Home: () => this.moveTo(this.root),
        End: () => this.focus(this.items.at(-1)),
        Enter: () => this.activate(card),
        " ": () => this.activate(card),
        Escape: () => this.unpin(),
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
