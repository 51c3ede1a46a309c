import { piecesOf } from '../format/long_names';
import './long_name.css';

const PLAIN_MAX = 20;

/** A name that shrinks to the width it is given, and keeps what tells it from the names that it is `among`. */
export function LongName({ name, among = [] }: { name: string; among?: readonly string[] }) {
    if (name.length <= PLAIN_MAX) return <>{name}</>;
    /* The pieces are drawn by the style sheet, so that the name is copied, found and read aloud in one piece. */
    return (
        <span class="long-name" title={name}>
            {piecesOf(name, among).map(({ text, tells }) => (
                <span aria-hidden="true" class={tells ? 'tells' : undefined} data-text={text} />
            ))}
            <span class="whole">{name}</span>
        </span>
    );
}
