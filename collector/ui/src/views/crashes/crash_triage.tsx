/* A group's state, and the controls that change it. They are shown only to a token that may use them. */
import { useState } from 'preact/hooks';

import { asError, post, type Parameters } from '../../api/client';
import type { CrashGroup, GroupState } from '../../api/crashes';
import { refresh } from '../../api/use_query';
import type { IconName } from '../../parts/icon';
import { Popover } from '../../parts/inputs';

export function GroupBadges({ group }: { group: CrashGroup }) {
    return (
        <>
            {group.state === 'resolved' && (
                <span class="badge improved">Resolved{group.resolved_in && ` in ${group.resolved_in}`}</span>
            )}
            {group.state === 'ignored' && <span class="badge">Ignored</span>}
            {group.returned_ns !== null && <span class="badge regressed">Came back</span>}
            {group.new_in_release && <span class="badge regressed">New in {group.first_release}</span>}
            {group.needs_symbols && <span class="badge">Needs symbols</span>}
            {group.unreadable && <span class="badge">Unreadable</span>}
        </>
    );
}

interface QuestionProps {
    title: string;
    icon: IconName;
    label: string;
    initial?: string;
    hint?: string;
    onAnswer: (text: string) => void;
}

function Question({ title, icon, label, initial = '', hint, onAnswer }: QuestionProps) {
    const form = (close: () => void) => (
        <form
            onSubmit={event => {
                event.preventDefault();
                onAnswer(event.currentTarget.querySelector('input')!.value.trim());
                close();
            }}
        >
            <input aria-label={label} placeholder={label} defaultValue={initial} required={!initial} />
            {hint && <p class="note">{hint}</p>}
            <button>Save</button>
        </form>
    );
    return (
        <Popover title={title} icon={icon}>
            {form}
        </Popover>
    );
}

/** For one group or several. Several of one service are merged into the first. */
export function Triage({ groups, onDone }: { groups: CrashGroup[]; onDone?: () => void }) {
    const [error, setError] = useState<Error>();
    const [first, ...others] = groups;
    if (!first) return null;
    const act = async (targets: CrashGroup[], action: string, parameters: Parameters) => {
        setError(undefined);
        try {
            for (const { id } of targets) await post(`crashes/groups/${id}${action}`, parameters);
            onDone?.();
        } catch (thrown) {
            setError(asError(thrown));
        }
        refresh();
    };
    /* Each button stays in its place when its title changes, and so keeps the focus. */
    const toggle = (state: GroupState, title: string) => {
        const isSo = groups.every(group => group.state === state);
        return (
            <button onClick={() => void act(groups, '', { state: isSo ? 'open' : state })}>
                {isSo ? 'Reopen' : title}
            </button>
        );
    };
    return (
        <div class="triage row" role="group" aria-label="Triage">
            {toggle('resolved', 'Resolve')}
            <Question
                title="Resolve in a release"
                icon="check"
                label="Release"
                hint="The one that has the fix. Crashes of earlier releases leave the group resolved."
                onAnswer={release => void act(groups, '', { state: 'resolved', release })}
            />
            {toggle('ignored', 'Ignore')}
            <Question
                title="Note"
                icon="note"
                label="Note"
                initial={others.length ? '' : (first.note ?? '')}
                onAnswer={note => void act(groups, '', { note: note || null })}
            />
            {others.length > 0 && others.every(group => group.service_name === first.service_name) && (
                <button
                    title={`Into ${first.title}`}
                    onClick={() => void act([first], '/merge', { group: others.map(({ id }) => id) })}
                >
                    Merge
                </button>
            )}
            {others.length === 0 && first.merged.length > 0 && (
                <Popover title="Unmerge" icon="split">
                    {close =>
                        first.merged.map(({ id, title }) => (
                            <button
                                class="quiet"
                                onClick={() => void act([first], '/unmerge', { group: id }).then(close)}
                            >
                                {title}
                            </button>
                        ))
                    }
                </Popover>
            )}
            {error && (
                <p class="bad" role="alert">
                    {error.message}
                </p>
            )}
        </div>
    );
}
