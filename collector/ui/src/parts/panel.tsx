/* The boxes that views are made of. */
import type { ComponentChildren } from 'preact';

import type { Labels } from '../api/replies';
import { LongName } from './long_name';

interface PanelProps {
    title: string;
    /** Says what the figures mean. */
    note?: ComponentChildren;
    tools?: ComponentChildren;
    class?: string;
    children: ComponentChildren;
}

export function Panel({ title, note, tools, class: extraClass = '', children }: PanelProps) {
    return (
        <section class={`panel ${extraClass}`} aria-label={title}>
            <header>
                <h2>{title}</h2>
                <span class="note">{note}</span>
                {tools}
            </header>
            {children}
        </section>
    );
}

export interface Figure {
    name: string;
    value: string;
    note?: string;
    bad?: boolean;
}

export function Figures({ figures }: { figures: Figure[] }) {
    return (
        <dl class="figures">
            {figures.map(({ name, value, note, bad }) => (
                <div key={name}>
                    <dt>{name}</dt>
                    <dd>
                        <b class={bad ? 'bad' : ''}>{value}</b> <span class="note">{note}</span>
                    </dd>
                </div>
            ))}
        </dl>
    );
}

export type Fact = [name: string, value: string];

export function Facts({ facts }: { facts: Fact[] }) {
    return (
        <dl class="facts">
            {facts.map(([name, value]) => (
                <>
                    <dt>{name}</dt>
                    <dd>{value}</dd>
                </>
            ))}
        </dl>
    );
}

interface TagsProps {
    labels: Labels;
    without?: string[];
    /** The rows of its table, from which a long value must be told apart. */
    among?: { labels: Labels }[];
}

export function Tags({ labels, without = [], among = [] }: TagsProps) {
    return (
        <span class="tags">
            {Object.entries(labels)
                .filter(([name]) => !without.includes(name))
                .map(([name, value]) => (
                    <span class="tag" key={name}>
                        <span class="note">{name}</span>{' '}
                        <LongName name={value} among={among.flatMap(row => row.labels[name] ?? [])} />
                    </span>
                ))}
        </span>
    );
}
