//! Replaces the text and the identities in records, and keeps their behaviour.
//!
//! Every word of every event gets a stand-in of the same shape, the same each time, so equal texts stay
//! equal, lists still match their people, and messages split where they did. The decisions are then
//! made again from those events, so nothing of the originals can be in them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    mem::discriminant,
};

use serde::{
    Deserialize, Deserializer,
    de::{
        IntoDeserializer, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::Value;

use super::{Line, command_words};
use crate::{
    events::*,
    projections::{
        State,
        commands::{self, Command, is_command_word},
        loops::{self, LoopCommand},
    },
};

/// What the reducers put in session keys or look for in roles and links.
const OWN_WORDS: &[&str] = &[
    "agent", "dm", "group", "channel", "topic", "thread", "main", "default", "owner", "admin", "member",
    "http", "https", "clisbot",
];
/// Fields that hold clisbot's own vocabulary. Every other string is replaced.
const OWN_FIELDS: &[&str] =
    &["version", "timezone", "zone", "cli", "slash_prefixes", "bash_prefixes", "mime"];

#[derive(Default)]
pub struct Redactor {
    words: RefCell<Words>,
    state: State,
}

impl Redactor {
    /// Takes records in order. Gives whether this one's decisions are still of the kinds that they were.
    pub fn redact(&mut self, record: &mut Record) -> serde_json::Result<bool> {
        let on_record = std::mem::take(&mut record.decisions);
        self.words.get_mut().learn(&record.event);
        let original = command_in(&mut record.event).cloned();
        let line =
            Replacing { value: serde_json::to_value(Line::from(record.clone()))?, words: Some(&self.words) };
        *record = Line::deserialize(line)?.into();
        if let Some(original) = original {
            self.restore_command(&original, &mut record.event);
        }
        record.decisions = self.state.apply(record.seq, record.at, &record.actor, &record.event);
        Ok(record.decisions.len() == on_record.len()
            && record.decisions.iter().zip(&on_record).all(|(a, b)| are_alike(&a.effect, &b.effect)))
    }

    fn restore_command(&self, original: &str, event: &mut Event) {
        let chat = match event {
            Event::Inbound(inbound) => Some(self.state.context.route(&inbound.address)),
            _ => None,
        };
        let read = |text: &str| match &chat {
            Some(route) => commands::parse(text, route.as_ref()?),
            None => loops::wish(text).ok().map(|wish| Command::Loop(LoopCommand::Create(wish))),
        };
        if let Some(text) = command_in(event) {
            command_words::restore(original, text, read);
        }
    }
}

/// Text that may be a command, or what would follow `/loop` in one.
fn command_in(event: &mut Event) -> Option<&mut String> {
    match event {
        Event::Inbound(inbound) => Some(&mut inbound.text),
        Event::Request(request) => match &mut request.operation {
            Operation::CreateLoop(new) => Some(&mut new.expression),
            _ => None,
        },
        _ => None,
    }
}

fn are_alike(one: &Effect, other: &Effect) -> bool {
    match (one, other) {
        (Effect::Chat(a), Effect::Chat(b)) => (a.id, a.purpose) == (b.id, b.purpose),
        (Effect::Runner { call: a, .. }, Effect::Runner { call: b, .. }) => {
            discriminant(&a.command) == discriminant(&b.command)
        }
        (Effect::Note { run: a, note: x, .. }, Effect::Note { run: b, note: y, .. }) => (a, x) == (b, y),
        (Effect::Audit(a), Effect::Audit(b)) => (a.action, a.allowed) == (b.action, b.allowed),
        (Effect::Respond { receipt: a, .. }, Effect::Respond { receipt: b, .. }) => {
            discriminant(a) == discriminant(b)
        }
        _ => discriminant(one) == discriminant(other),
    }
}

#[derive(Default)]
struct Words {
    /// By the word in lower case.
    stand_ins: BTreeMap<String, String>,
    /// How many stand-ins of each shape have been given out.
    used: BTreeMap<Vec<Alphabet>, u64>,
    channels: BTreeSet<String>,
}

/// Its first letter and its size.
type Alphabet = (char, u64);

/// One whose letters are as long as `letter`, in UTF-8 and in UTF-16.
fn alphabet(letter: char) -> Alphabet {
    match letter.len_utf8() {
        1 if letter.is_ascii_digit() => ('0', 10),
        1 => ('a', 26),
        2 => ('\u{430}', 32),
        3 => ('\u{4e00}', 20_000),
        _ => ('\u{20000}', 40_000),
    }
}

impl Words {
    fn learn(&mut self, event: &Event) {
        if let Event::Configured(settings) = event {
            let names = settings.bots.keys().flat_map(|bot| bot.channel.as_str().split('-'));
            self.channels.extend(names.map(String::from));
        }
    }

    fn replace(&mut self, text: &str) -> String {
        let letters: Vec<_> = text.chars().collect();
        let mut out = String::with_capacity(text.len());
        for piece in letters.chunk_by(|a, b| a.is_alphanumeric() == b.is_alphanumeric()) {
            let word: String = piece.iter().map(char::to_ascii_lowercase).collect();
            if !piece[0].is_alphanumeric() || self.is_own(&word) {
                out.extend(piece);
                continue;
            }
            let in_case = |(new, old): (char, &char)| {
                if old.is_ascii_uppercase() { new.to_ascii_uppercase() } else { new }
            };
            out.extend(self.stand_in(word).chars().zip(piece).map(in_case));
        }
        out
    }

    /// A lone digit picks an option or is an exit code.
    fn is_own(&self, word: &str) -> bool {
        matches!(word.as_bytes(), [b'0'..=b'9']) || OWN_WORDS.contains(&word) || self.channels.contains(word)
    }

    /// The next unused word of its shape. It depends on the order of first use alone, so it cannot be undone.
    fn stand_in(&mut self, word: String) -> String {
        if let Some(known) = self.stand_ins.get(&word) {
            return known.clone();
        }
        let shape: Vec<_> = word.chars().map(alphabet).collect();
        let stand_in = loop {
            let used = self.used.entry(shape.clone()).or_default();
            *used += 1;
            let mut number = *used;
            let letter = |&(first, size): &Alphabet| {
                let digit = (number % size) as u32;
                number /= size;
                char::from_u32(first as u32 + digit).unwrap_or(first)
            };
            let candidate: String = shape.iter().map(letter).collect();
            if !self.is_own(&candidate) && (candidate.len() == 1 || !is_command_word(&candidate)) {
                break candidate;
            }
        };
        self.stand_ins.insert(word, stand_in.clone());
        stand_in
    }
}

/// Reads a JSON value, replacing its strings. Only a deserializer can tell those from the names of
/// fields and variants, so a field added later is redacted without being listed anywhere.
struct Replacing<'a> {
    value: Value,
    /// `None` inside one of `OWN_FIELDS`.
    words: Option<&'a RefCell<Words>>,
}

impl Replacing<'_> {
    fn entries<'de>(
        self,
        are_fields: bool,
    ) -> MapDeserializer<'de, impl Iterator<Item = (Self, Self)>, serde_json::Error> {
        let object = if let Value::Object(object) = self.value { object } else { serde_json::Map::new() };
        MapDeserializer::new(object.into_iter().map(move |(key, value)| {
            let words = self.words.filter(|_| !(are_fields && OWN_FIELDS.contains(&&*key)));
            (Self { value: key.into(), words: self.words.filter(|_| !are_fields) }, Self { value, words })
        }))
    }
}

impl<'de> IntoDeserializer<'de, serde_json::Error> for Replacing<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Replacing<'_> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        match (self.value, self.words) {
            (Value::String(text), Some(words)) => visitor.visit_string(words.borrow_mut().replace(&text)),
            (Value::Array(items), words) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(|value| Self { value, words })))
            }
            (value @ Value::Object(_), words) => visitor.visit_map(Self { value, words }.entries(false)),
            (other, _) => other.deserialize_any(visitor),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        self.value.deserialize_identifier(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        visitor.visit_map(self.entries(true))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        match self.value {
            Value::Object(_) => visitor.visit_enum(MapAccessDeserializer::new(self.entries(true))),
            unit => unit.deserialize_enum(name, variants, visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map ignored_any
    }
}
