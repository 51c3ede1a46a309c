import type { Tables } from '../api/recordings';

export const nameOfStack = (tables: Tables, stack: number): string =>
    tables.code_frames[tables.stacks[stack - 1]!.code_frame - 1]!.name;

/** Innermost first. */
export function namesInStack(tables: Tables, innermost: number | undefined): string[] {
    const names = [];
    for (let stack = innermost; stack; stack = tables.stacks[stack - 1]!.parent) names.push(nameOfStack(tables, stack));
    return names;
}
