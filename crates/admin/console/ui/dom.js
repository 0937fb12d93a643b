// Pages describe what they show, and `patch` brings the document into line with that. It touches only what differs,
// so a live update leaves focus, selection and typed text alone. A string only ever becomes a text node or the value
// of an attribute.

/**
 * Attributes, and listeners under names like `onclick`. `key` tells an element from its siblings when they move.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props
 * @typedef {{ tag: string, props: Props, children: (Tag | string)[] }} Tag
 * @typedef {Tag | string | false | null | undefined | ViewList} View
 * @typedef {{ [index: number]: View, flat: unknown }} ViewList
 */

/** @type {WeakMap<Node, Tag>} */
const shown = new WeakMap();

/**
 * Describes an element. The name may carry classes, as in `button.danger`.
 * @param {string} name
 * @param {Props | null} [props]
 * @param {...View} children
 * @returns {Tag}
 */
export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

/**
 * Makes `view` the content of `parent`.
 * @param {Element} parent
 * @param {View} view
 */
export function patch(parent, view) {
  const spare = Map.groupBy([...parent.childNodes], (node) => identity(shown.get(node) ?? ""));
  const nodes = flatten([view]).map((wanted) => {
    const node = spare.get(identity(wanted))?.shift() ?? create(parent, wanted);
    if (typeof wanted !== "string") update(/** @type {Element} */ (node), wanted);
    else if (node.nodeValue !== wanted && !isSelected(node)) node.nodeValue = wanted;
    return node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, nodes);
}

/**
 * @param {View[]} views
 * @returns {(Tag | string)[]}
 */
function flatten(views) {
  return views.flatMap((view) => {
    if (Array.isArray(view)) return flatten(view);
    return view ? [/** @type {Tag | string} */ (view)] : [];
  });
}

/** @param {Tag | string} view */
function identity(view) {
  return typeof view === "string" ? "" : `${view.tag} ${view.props.key ?? view.props.class}`;
}

/**
 * @param {Element} parent
 * @param {Tag | string} view
 */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode(view);
  const isDrawing = view.tag === "svg" || parent instanceof SVGElement;
  if (isDrawing) return document.createElementNS("http://www.w3.org/2000/svg", view.tag);
  return document.createElement(view.tag);
}

/**
 * @param {Element} element
 * @param {Tag} view
 */
function update(element, view) {
  if (shown.get(element) === view) return;
  const before = shown.get(element)?.props ?? {};
  shown.set(element, view);
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (name === "key" || value === before[name]) continue;
    // Once the user has touched a control, its attributes no longer say what it shows.
    if (name.startsWith("on") || name === "checked") Reflect.set(element, name, value);
    else if (name === "value" && element instanceof HTMLInputElement) element.value = String(value ?? "");
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  patch(element, view.children);
}

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return selection?.type === "Range" && selection.containsNode(node, true);
}

/**
 * A node that is moved loses focus, so the others move around the one that has it.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  /** @type {ChildNode | null} */
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
