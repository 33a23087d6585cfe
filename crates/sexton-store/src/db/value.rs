//! Values on their way into a statement and out of a row.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;

/// A null keeps its type, which PostgreSQL needs to know.
#[derive(Clone, Debug)]
pub enum Param<'a> {
    Int(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Bytes(Option<&'a [u8]>),
    Ints(&'a [i64]),
    Texts(Vec<String>),
}

/// A value's JSON, as a parameter.
pub fn json(value: &impl Serialize) -> crate::Result<Param<'static>> {
    let mut text = Vec::with_capacity(512);
    serde_json::to_writer(&mut text, value)?;
    let text =
        String::from_utf8(text).map_err(|error| crate::Error::Unreadable(error.to_string()))?;
    Ok(Param::Text(Some(text.into())))
}

/// PostgreSQL refuses NUL in text, so neither database gets one.
fn without_nul(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text }
}

macro_rules! into_param {
    ($($kind:ty => $variant:ident($convert:expr),)*) => {$(
        impl<'a> From<$kind> for Param<'a> {
            fn from(value: $kind) -> Self {
                Some(value).into()
            }
        }

        impl<'a> From<Option<$kind>> for Param<'a> {
            fn from(value: Option<$kind>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )*};
}

into_param! {
    i64 => Int(|number| number),
    u32 => Int(i64::from),
    u64 => Int(|number| i64::try_from(number).unwrap_or(i64::MAX)),
    usize => Int(|number| i64::try_from(number).unwrap_or(i64::MAX)),
    bool => Int(i64::from),
    // Rounded up, so that nothing is woken early.
    Timestamp => Int(|at| at.as_microsecond() + i64::from(at.subsec_nanosecond() % 1000 > 0)),
    &'a str => Text(|text| without_nul(text.into())),
    &'a String => Text(|text| without_nul(text.into())),
    String => Text(|text| without_nul(text.into())),
    &'a [u8] => Bytes(|bytes| bytes),
}

impl<'a> From<&'a [i64]> for Param<'a> {
    fn from(numbers: &'a [i64]) -> Self {
        Self::Ints(numbers)
    }
}

impl From<&[&str]> for Param<'_> {
    fn from(texts: &[&str]) -> Self {
        Self::Texts(texts.iter().map(|text| without_nul((*text).into()).into()).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

pub trait FromCell<'a>: Sized {
    fn from_cell(cell: Cell<'a>) -> Option<Self>;
}

macro_rules! from_cell {
    ($($kind:ty: $variant:ident($value:ident) => $convert:expr,)*) => {$(
        impl<'a> FromCell<'a> for $kind {
            fn from_cell(cell: Cell<'a>) -> Option<Self> {
                if let Cell::$variant($value) = cell { $convert } else { None }
            }
        }
    )*};
}

from_cell! {
    i64: Int(number) => Some(number),
    u32: Int(number) => number.try_into().ok(),
    u64: Int(number) => number.try_into().ok(),
    usize: Int(number) => number.try_into().ok(),
    bool: Int(number) => Some(number != 0),
    Timestamp: Int(micros) => Timestamp::from_microsecond(micros).ok(),
    &'a str: Text(text) => Some(text),
    String: Text(text) => Some(text.to_owned()),
    Vec<u8>: Bytes(bytes) => Some(bytes.to_vec()),
}

impl<'a> FromCell<'a> for Cell<'a> {
    fn from_cell(cell: Cell<'a>) -> Option<Self> {
        Some(cell)
    }
}

impl<'a, T: FromCell<'a>> FromCell<'a> for Option<T> {
    fn from_cell(cell: Cell<'a>) -> Option<Self> {
        if cell == Cell::Null { Some(None) } else { T::from_cell(cell).map(Some) }
    }
}
