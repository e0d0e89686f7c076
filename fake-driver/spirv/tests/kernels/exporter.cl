// What importer.cl needs.

global int base = 1000;
global int factor = 7;

int scaled(int value) { return value * factor; }
