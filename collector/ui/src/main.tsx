import 'uplot/dist/uPlot.min.css';
import './styles/theme.css';
import './styles/controls.css';
import './styles/layout.css';
import './styles/tables.css';
import './styles/drawings.css';

import { render } from 'preact';

import { App } from './app';

render(<App />, document.body);
