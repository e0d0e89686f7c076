//! The software Level Zero driver as libze_loader.so.1.
