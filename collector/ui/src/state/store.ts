import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the components, and redraws those that use it. */
export class Store<Value> {
    private readonly listeners = new Set<(value: Value) => void>();

    constructor(public value: Value) {}

    set(value: Value): void {
        this.value = value;
        this.listeners.forEach(listener => listener(value));
    }

    subscribe(listener: (value: Value) => void): () => void {
        this.listeners.add(listener);
        listener(this.value);
        return () => this.listeners.delete(listener);
    }
}

export function useStore<Value>(store: Store<Value>): Value {
    const [, setSeen] = useState(store.value);
    useLayoutEffect(() => store.subscribe(setSeen), [store]);
    return store.value;
}
