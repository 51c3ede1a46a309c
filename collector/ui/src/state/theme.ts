/* Light or dark: the system's choice, until the reader makes one. */
import { Store, useStore } from './store';

export type Theme = 'light' | 'dark';

const KEY = 'stackwell.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const theme = new Store<Theme>('light');

function apply(): void {
    const dark = localStorage.getItem(KEY) ? localStorage.getItem(KEY) === 'dark' : systemIsDark.matches;
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    theme.set(dark ? 'dark' : 'light');
}
systemIsDark.addEventListener('change', apply);
apply();

export const useTheme = (): Theme => useStore(theme);

export function toggleTheme(): void {
    localStorage.setItem(KEY, theme.value === 'dark' ? 'light' : 'dark');
    apply();
}

/** A variable of styles/theme.css, for drawing on a canvas. */
export const themeValue = (name: string): string =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
