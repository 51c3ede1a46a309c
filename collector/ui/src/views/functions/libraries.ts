/* Libraries as people say them. The collector writes one as KIND or KIND:NAME. */

const KINDS: Record<string, string> = {
    unknown: 'Unknown',
    own: 'Own code',
    kernel: 'Kernel',
    runtime: 'Runtime',
    native: 'Native module',
    namespace: 'Crate or namespace',
    go: 'Go',
    java: 'Java package',
    dotnet: '.NET assembly',
    python: 'Python package',
    npm: 'npm package',
    ruby: 'Ruby gem',
};

export const kindOf = (library: string): string => KINDS[library.split(':')[0]!] ?? '';

export function libraryTitle(library: string): string {
    const name = library.replace(/^[^:]*:?/, '');
    return name && library.startsWith('runtime:') ? `${name} runtime` : name || kindOf(library);
}
