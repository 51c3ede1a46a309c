/* Light or dark: the system's choice, until the reader makes one. */
import { Kept } from './storage';
import { Store, useStore } from './store';

export type Theme = 'light' | 'dark';

const choice = new Kept('localStorage', 'stackwell.theme');
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const theme = new Store<Theme>('light');

function apply(): void {
    const dark = choice.get() ? choice.get() === 'dark' : systemIsDark.matches;
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    theme.set(dark ? 'dark' : 'light');
}
systemIsDark.addEventListener('change', apply);
apply();

export const useTheme = (): Theme => useStore(theme);

export function toggleTheme(): void {
    choice.set(theme.value === 'dark' ? 'light' : 'dark');
    apply();
}

/** A variable of styles/theme.css, for drawing on a canvas. */
export const themeValue = (name: string): string =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
