/* Which parts of a long name tell it from its neighbours, and so must stay when it is cut. */

export interface Piece {
    text: string;
    tells: boolean;
}

/** How much of a word stays, and of all words together. */
const WORD_MAX = 10;
const TELLING_MAX = 24;
/** An ellipsis would save nothing. */
const GAP_MIN = 6;

const isInWord = (character: string | undefined) => /[\p{L}\p{N}\p{M}]/u.test(character ?? '');

function sharedLength(a: string[], b: string[]): number {
    let length = 0;
    while (length < a.length && a[length] === b[length]) length++;
    return length;
}

/** The places where `name` parts from each of the others, the last first, and then its end. */
function turnsOf(name: string[], among: readonly string[]): number[] {
    const turns = among.map(other => sharedLength(name, [...other])).filter(turn => turn < name.length);
    return [...new Set([...turns.sort((a, b) => b - a), name.length - 1])];
}

export function piecesOf(name: string, among: readonly string[]): Piece[] {
    const characters = [...name];
    const kept = new Set<number>();
    for (const turn of turnsOf(characters, among)) {
        let [start, end] = [turn, turn + 1];
        while (turn - start < WORD_MAX / 2 && isInWord(characters[start - 1])) start--;
        while (end - start < WORD_MAX && isInWord(characters[end])) end++;
        if (new Set([...kept].filter(at => at < start || at >= end)).size + end - start > TELLING_MAX) continue;
        for (let at = start; at < end; at++) kept.add(at);
    }
    const runs = characters.map((_, at) => (kept.has(at) ? 'k' : '-')).join('');
    const joined = runs.replace(/-+/g, gap => (gap.length < GAP_MIN ? 'k'.repeat(gap.length) : gap));
    return [...joined.matchAll(/k+|-+/g)].map(({ 0: run, index }) => ({
        text: characters.slice(index, index + run.length).join(''),
        tells: run.startsWith('k'),
    }));
}

/** For where only plain text can stand, such as an `<option>` or a canvas. It comes to about `length` characters. */
export function shorten(name: string, among: readonly string[], length: number): string {
    let excess = [...name].length - length;
    if (excess <= 0) return name;
    const cut = ({ text, tells }: Piece) => {
        if (tells || excess <= 0) return text;
        const characters = [...text];
        const left = Math.max(0, characters.length - excess - 1);
        excess -= characters.length - left - 1;
        return `${characters.slice(0, left).join('')}…`;
    };
    return piecesOf(name, among).reverse().map(cut).reverse().join('');
}
