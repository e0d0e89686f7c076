//! Level Zero findings and create/destroy balances, as data, text and JSON.
