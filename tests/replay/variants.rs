//! The frozen bytes of every stored variant. A round trip cannot notice a reordered enum; these can.

use std::{collections::BTreeSet, env, fs};

use clisbot::{
    events::{Record, codec},
    projections::history::Line,
};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        DeserializeSeed, EnumAccess, Error as _, IntoDeserializer, MapAccess, SeqAccess, VariantAccess,
        Visitor, value::Error,
    },
    forward_to_deserialize_any,
};

use super::{fixtures, workload::Dice};

#[derive(Serialize, Deserialize)]
struct Frozen {
    covers: BTreeSet<String>,
    bytes: String,
    record: Line,
}

#[test]
fn frozen_bytes_keep_their_meaning_and_cover_every_variant() {
    let file = fixtures().join("stored-variants.frozen");
    let (samples, mut unfrozen) = samples();
    if env::var_os("RECORD_FIXTURES").is_some() {
        fs::write(
            &file,
            samples.iter().map(|sample| serde_json::to_string(sample).unwrap() + "\n").collect::<String>(),
        )
        .unwrap();
    }
    for line in fs::read_to_string(file).unwrap().lines() {
        let Frozen { covers, bytes, record } = serde_json::from_str(line).unwrap();
        let (bytes, record) = (hex::decode(bytes).unwrap(), Record::from(record));
        assert_eq!(codec::decode::<Record>(&bytes).as_ref(), Ok(&record), "{covers:?}");
        assert_eq!(codec::encode(&record), bytes, "{covers:?}");
        unfrozen.retain(|variant| !covers.contains(variant));
    }
    let missing = samples.iter().filter(|sample| !sample.covers.is_disjoint(&unfrozen));
    let lines: Vec<_> = missing.map(|sample| serde_json::to_string(sample).unwrap()).collect();
    assert!(unfrozen.is_empty(), "{unfrozen:?} are new. Add these lines to the file:\n{}", lines.join("\n"));
}

/// Records that between them hold every variant that a record can, and the names of those variants.
fn samples() -> (Vec<Frozen>, BTreeSet<String>) {
    let (mut inventor, mut samples, mut covered) = (Inventor::default(), Vec::new(), BTreeSet::new());
    while samples.is_empty() || covered != inventor.known {
        let record = Record::deserialize(&mut inventor).unwrap();
        let covers: BTreeSet<_> =
            inventor.used.drain(..).filter(|name| covered.insert(name.clone())).collect();
        inventor.counter = 0;
        if !covers.is_empty() {
            samples.push(Frozen {
                covers,
                bytes: hex::encode(codec::encode(&record)),
                record: record.into(),
            });
        }
    }
    (samples, covered)
}

/// Invents a value of whatever type is asked for, with no two fields alike, and learns enums' variants.
#[derive(Default)]
struct Inventor {
    known: BTreeSet<String>,
    used: Vec<String>,
    counter: u8,
    dice: Dice,
}

impl Inventor {
    fn count(&mut self) -> u8 {
        self.counter = self.counter.wrapping_add(1);
        self.counter
    }
}

/// The items of a list, a map or a struct, by their number; or a variant, by its index.
struct Inside<'a>(&'a mut Inventor, usize);

impl<'de> Deserializer<'de> for &mut Inventor {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom(
            "a stored type uses something that bincode cannot read, or that is new to this test",
        ))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.count().is_multiple_of(2))
    }

    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u8(self.count())
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u16(1000 + u16::from(self.count()))
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u16(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u16(visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(format!("t{}", self.count()))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Inside(self, 1))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // A route's topics are routes, so maps must sometimes be empty.
        let length = self.dice.below(2) as usize;
        visitor.visit_map(Inside(self, length))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Inside(self, length))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &str,
        variants: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let names: Vec<_> = variants.iter().map(|variant| format!("{name}::{variant}")).collect();
        let index = self.dice.below(names.len() as u64) as usize;
        self.used.push(names[index].clone());
        self.known.extend(names);
        visitor.visit_enum(Inside(self, index))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct identifier ignored_any
    }
}

impl<'de> SeqAccess<'de> for Inside<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some(left) = self.1.checked_sub(1) else { return Ok(None) };
        self.1 = left;
        seed.deserialize(&mut *self.0).map(Some)
    }
}

impl<'de> MapAccess<'de> for Inside<'_> {
    type Error = Error;

    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(&mut *self.0)
    }
}

impl<'de> EnumAccess<'de> for Inside<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self), Error> {
        Ok((seed.deserialize(self.1.into_deserializer())?, self))
    }
}

impl<'de> VariantAccess<'de> for Inside<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self.0)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_tuple(fields.len(), visitor)
    }
}
