/** A value that the browser keeps. Where it refuses to keep anything, the value lasts as long as the page. */
export class Kept {
    private value: string | null = null;

    constructor(
        private readonly area: 'localStorage' | 'sessionStorage',
        private readonly key: string,
    ) {}

    get(): string | null {
        try {
            return this.value ?? window[this.area].getItem(this.key);
        } catch {
            return null;
        }
    }

    set(value: string | null): void {
        this.value = value;
        try {
            if (value === null) window[this.area].removeItem(this.key);
            else window[this.area].setItem(this.key, value);
        } catch {
            // `this.value` has it.
        }
    }
}
