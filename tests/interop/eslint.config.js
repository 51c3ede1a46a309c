'use strict';

module.exports = require('../browser/eslint.config.js');
