/* A call tree laid out for drawing. Nodes are positions in preorder, and the root is 0. */
import type { Code } from '../api/replies';
import { functionKey, hashOf } from '../format/names';

export interface TreeNode extends Code {
    parent: number | null;
    self: number;
    total: number;
    /** The callees that the reply left out. */
    cut_value?: number;
    cut_nodes?: number;
    /** In a comparison, the same of the baseline. */
    base_self?: number;
    base_total?: number;
    base_cut_value?: number;
}

export interface Tree {
    nodes: TreeNode[];
    depths: Uint32Array;
    starts: Float64Array;
    widths: Float64Array;
    /** The position after a node's last descendant, so that a whole subtree is skipped in one step. */
    ends: Uint32Array;
}

/** The width of what a node has beside its children. Negative values take room too. */
export type Weigh = (node: TreeNode) => number;
const ownWidth: Weigh = node => Math.abs(node.self) + Math.abs(node.cut_value ?? 0);

export function layOut(nodes: TreeNode[], weigh = ownWidth): Tree {
    const widths = Float64Array.from(nodes, weigh);
    const ends = Uint32Array.from(nodes, (_, node) => node + 1);
    for (let node = nodes.length - 1; node > 0; node--) {
        const parent = nodes[node]!.parent!;
        widths[parent]! += widths[node]!;
        ends[parent] = Math.max(ends[parent]!, ends[node]!);
    }
    const depths = new Uint32Array(nodes.length);
    const starts = new Float64Array(nodes.length);
    const nextStarts = new Float64Array(nodes.length);
    for (let node = 1; node < nodes.length; node++) {
        const parent = nodes[node]!.parent!;
        depths[node] = depths[parent]! + 1;
        starts[node] = nextStarts[node] = nextStarts[parent]!;
        nextStarts[parent]! += widths[node]!;
    }
    return { nodes, depths, starts, widths, ends };
}

export function childrenOf(tree: Tree, node: number): number[] {
    const children = [];
    for (let child = node + 1; child < tree.ends[node]!; child = tree.ends[child]!) children.push(child);
    return children;
}

/** From the root's child down to the node. */
export function pathTo(tree: Tree, node: number): TreeNode[] {
    const path = [];
    for (; node; node = tree.nodes[node]!.parent!) path.push(tree.nodes[node]!);
    return path.reverse();
}

/** The node at a depth that covers a position, or undefined. */
export function nodeAt(tree: Tree, depth: number, position: number): number | undefined {
    for (let node = 0; node < tree.nodes.length; ) {
        const offset = position - tree.starts[node]!;
        if (offset < 0 || offset >= tree.widths[node]!) node = tree.ends[node]!;
        else if (tree.depths[node] === depth) return node;
        else node++;
    }
    return undefined;
}

/* A path goes into the address as a short hash of each name, since the names of a deep stack would not fit. */
const stepOf = (node: TreeNode) => hashOf(functionKey(node)).toString(36);

export const encodePath = (tree: Tree, node: number): string => pathTo(tree, node).map(stepOf).join('.');

/** The deepest node that the tree has on an encoded path. */
export function followPath(tree: Tree, path: string | undefined): number {
    let node = 0;
    for (const step of path?.split('.') ?? []) {
        const child = childrenOf(tree, node).find(candidate => stepOf(tree.nodes[candidate]!) === step);
        if (child === undefined) break;
        node = child;
    }
    return node;
}

/** The nodes of a reply that was zoomed to `node`, below that node's ancestors. */
export function graft(tree: Tree, node: number, zoomed: TreeNode[]): TreeNode[] {
    const above = [tree.nodes[0]!, ...pathTo(tree, node)].slice(0, -1);
    return [
        ...above.map((ancestor, depth) => ({ ...ancestor, parent: depth ? depth - 1 : null })),
        { ...tree.nodes[node], ...zoomed[0]!, name: tree.nodes[node]!.name, parent: above.length - 1 },
        ...zoomed.slice(1).map(below => ({ ...below, parent: below.parent! + above.length })),
    ];
}
