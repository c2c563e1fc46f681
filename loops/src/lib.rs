//! The wait loops that spinwatt measures.
