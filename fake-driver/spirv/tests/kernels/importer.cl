// Needs exporter.cl.

extern global int base;
int scaled(int value);

kernel void linked(global int *out) { out[get_global_id(0)] = scaled(get_global_id(0)) + base; }

kernel void alone(global int *out) { *out = 1; }
