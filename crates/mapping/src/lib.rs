//! bydawn's fields: types, rules, look-ups and expressions.
