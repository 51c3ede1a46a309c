/* Which parts of a long name tell it from its neighbours, and so must stay when it is cut. */

export interface Piece {
    text: string;
    /** 2 where it parts from its nearest neighbour; 1 where it parts from others, or ends; and otherwise 0. */
    worth: number;
}

/** How much of a word stays, and of all words together. */
const WORD_MAX = 10;
const LAST_WORD_MAX = 16;
const TELLING_MAX = 24;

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
    const worths = characters.map(() => 0);
    let kept = 0;
    for (const turn of turnsOf(characters, among)) {
        let [start, end] = [turn, turn + 1];
        const reach = end === characters.length ? LAST_WORD_MAX : WORD_MAX;
        while (turn - start < reach - 2 && isInWord(characters[start - 1])) start--;
        while (end - start < WORD_MAX && isInWord(characters[end])) end++;
        const added = worths.slice(start, end).filter(worth => !worth).length;
        if (kept + added > TELLING_MAX) continue;
        for (let at = start; at < end; at++) worths[at] ||= kept ? 1 : 2;
        kept += added;
    }
    /* An ellipsis would save nothing in a short gap. */
    const runs = worths.join('').replace(/(?<!0)0{1,3}(?!0)/g, gap => '1'.repeat(gap.length));
    return [...runs.matchAll(/0+|1+|2+/g)].map(({ 0: run, index }) => ({
        text: characters.slice(index, index + run.length).join(''),
        worth: Number(run[0]),
    }));
}

/** For where only plain text can stand, such as an `<option>` or a canvas. It comes to about `length` characters. */
export function shorten(name: string, among: readonly string[], length: number): string {
    let excess = [...name].length - length;
    if (excess <= 0) return name;
    const cut = ({ text, worth }: Piece) => {
        if (worth || excess <= 0) return text;
        const characters = [...text];
        const left = Math.max(0, characters.length - excess - 1);
        excess -= characters.length - left - 1;
        return `${characters.slice(0, left).join('')}…`;
    };
    return piecesOf(name, among).reverse().map(cut).reverse().join('');
}
