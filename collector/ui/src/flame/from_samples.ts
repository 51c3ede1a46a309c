/* Merges some of one recording's samples into a call tree. */
import type { SampleRow, Tables } from '../api/recordings';
import type { TreeNode } from './tree';

interface Branch {
    name: string;
    self: number;
    children: Map<string, Branch>;
}

export const nameOfStack = (tables: Tables, stack: number): string =>
    tables.code_frames[tables.stacks[stack - 1]!.code_frame - 1]!.name;

/** Innermost first. */
export function namesInStack(tables: Tables, innermost: number | undefined): string[] {
    const names = [];
    for (let stack = innermost; stack; stack = tables.stacks[stack - 1]!.parent) names.push(nameOfStack(tables, stack));
    return names;
}

export function mergeSamples(tables: Tables, samples: SampleRow[], type: string): TreeNode[] {
    const root: Branch = { name: '(all)', self: 0, children: new Map() };
    const branches = new Map([[0, root]]);
    const branchOf = (innermost: number) => {
        const unseen = [];
        let stack = innermost;
        for (; !branches.has(stack); stack = tables.stacks[stack - 1]!.parent ?? 0) unseen.push(stack);
        let branch = branches.get(stack)!;
        for (stack of unseen.reverse()) {
            const name = nameOfStack(tables, stack);
            if (!branch.children.has(name)) branch.children.set(name, { name, self: 0, children: new Map() });
            branch = branch.children.get(name)!;
            branches.set(stack, branch);
        }
        return branch;
    };
    for (const { stack, values } of samples) {
        if (values[type]) branchOf(stack ?? 0).self += values[type];
    }

    const nodes: TreeNode[] = [];
    for (const waiting: [Branch, number | null][] = [[root, null]]; waiting.length; ) {
        const [{ name, self, children }, parent] = waiting.pop()!;
        for (const child of [...children.keys()].sort().reverse()) waiting.push([children.get(child)!, nodes.length]);
        nodes.push({ name, parent, self, total: self });
    }
    for (let node = nodes.length - 1; node > 0; node--) nodes[nodes[node]!.parent!]!.total += nodes[node]!.total;
    return nodes;
}
