use sexton_workflow::{CalendarOptions, decode_calendar, read_calendar};

/// Returns the calendar's days with their names, and the line numbers of its warnings.
fn read(text: &str, options: CalendarOptions) -> Result<(String, Vec<u32>), String> {
    let text = decode_calendar(text.as_bytes()).unwrap();
    let (calendar, warnings) =
        read_calendar("plant", &text, options).map_err(|problems| problems.to_string())?;
    let days = calendar.days().map(|(date, name)| format!("{} {name}", date.strftime("%y-%m-%d")));
    Ok((days.collect::<Vec<_>>().join(", "), warnings.iter().map(|it| it.line).collect()))
}

fn days(text: &str) -> Result<String, String> {
    let (days, warnings) = read(text, CalendarOptions::default())?;
    assert!(warnings.is_empty(), "{text}");
    Ok(days)
}

#[test]
fn dates_are_read_as_people_type_and_export_them() {
    for text in [
        "2027-03-04 Päivä\n2027-07-30..2027-07-31 Summer break",
        "# Closed\n\n2027-03-04 - Päivä\r\n2027/7/30 to 2027/7/31: Summer break\r\n",
        "\u{feff}Closures 2027\n\nDay;From;To;Name\nThu;4.3.2027;;Päivä\n;;;\nFri;30.7.2027;31.7.2027;Summer break",
        "Subject,Start Date,End Date\nPäivä,3/4/2027,3/4/2027\n\"Summer break\",7/30/2027,7/31/2027",
        "Päivä\t04/03/2027 00:00\nSummer break\t30/07/2027 00:00\nSummer break\t31/07/2027 00:00",
        "Thursday, March 4, 2027, Päivä\n30 Jul 2027 – 31 Jul 2027 Summer break",
        "to,from,name\n,2027-03-04,Päivä\n2027-07-31,2027-07-30,\"Summer\nbreak\"",
        "- 2027-03-04 Päivä\n- {from: 2027-07-30, to: 2027-07-31, name: Summer break}",
        r#"[{"date": "2027-03-04", "name": "Päivä"}, "20270730..20270731 Summer break"]"#,
        "# Closed\n- 2027-03-04 Päivä\n- 2027-07-30..2027-07-31 Summer break",
        "Päivä: 4 Mar 2027\nSummer break - July 30, 2027 to July 31, 2027",
        "* 4.3.2027 Päivä\n* 30.7.2027-31.7.2027 Summer break",
        "Date,Name,Last updated\n2027-03-04,Päivä,2026-01-01\n2027-07-30/2027-07-31,Summer break,2026-01-01",
        "Subject,Start Date,Start Time,End Date,End Time,Reminder Date\n\
         Päivä,3/4/2027,9:00:00 AM,3/4/2027,5:00:00 PM,3/3/2027\n\
         Summer break,7/30/2027,12:00:00 AM,8/1/2027,12:00:00 AM,7/29/2027",
        "Holiday,Date,Observed\nPäivä,2027-03-04,2027-03-04\nSummer break,2027-07-31,2027-07-30",
        "closed:\n  - {date: 04/03/2027, name: Päivä}\n  - {from: 30/07/2027, to: 31 Jul 2027, name: Summer break}",
        "// Closed\n{\"2027-03-04\": \"Päivä\", \"2027-07-30..2027-07-31\": \"Summer break\"}",
        r#"{"Päivä": {"datum": "2027-03-04", "hinweis": "x"}, "Summer break": {"from": "2027-07-30", "to": "2027-07-31"}}"#,
        r#"{"date": "2026-01-01", "holidays": [{"localName": "x", "name": "Päivä", "date": {"iso": "2027-03-04"}, "fixed": true},
           {"startDate": "2027-07-30", "endDate": "2027-07-31", "name": [{"text": "Summer break"}], "counties": null}]}"#,
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270304\nSUMMARY:Päivä\nEND:VEVENT\nBEGIN:VEVENT\n\
         DTSTART:20270730\nDTEND:20270801\nSUMMARY:Sum\n mer break\nEND:VEVENT\nEND:VCALENDAR",
    ] {
        let wanted = "27-03-04 Päivä, 27-07-30 Summer break, 27-07-31 Summer break";
        for text in [text, &text.replace("\r\n", "\n").replace('\n', "\r")] {
            assert_eq!(days(text).as_deref(), Ok(wanted), "{text:?}");
        }
    }
}

#[test]
fn an_ambiguous_or_wrong_date_is_refused_at_its_line() {
    for (text, words) in [
        ("2027-01-01\n03/04/2027", "line 2: `03/04/2027` could be day first or month first"),
        (
            "2027-03-04, 2027-03-08",
            "line 1: 2027-03-04 and 2027-03-08 could be two days or a range",
        ),
        ("2027-03-04 2027-03-08", "line 1: write `..`"),
        ("2027-02-30\n2027-03-01", "line 1: `2027-02-30` is not a date"),
        ("2027-03-01\nEaster", "line 2: `Easter` has no date"),
        ("4.3.27", "line 1: `4.3.27` is not a date"),
        ("2027-03-04..2072-03-05", "over 366 days"),
        ("2027-03-04..2027-03-01", "ends before it starts"),
        ("\n2027-03-04,\"Audit\n2027-03-05,x", "line 2: a quote is not closed"),
        ("24 Decmber 2027 Eve\n2027-03-01", "line 1: `24 Decmber 2027 Eve` has no date"),
        ("2027-03-01\n\n24 Dec", "line 3: `24 Dec` has no date"),
        ("2027-03-01\n\nChristmas 2027-12-25", "line 3: `Christmas 2027-12-25` has no date"),
        ("Date,Name\n2027-03-01,A\n,B\n2027-03-03,C", "line 3: `B` has no date"),
        ("from,to\n2027-03-01,5 Mar", "line 2: `5 Mar` is not a date"),
        ("- {from: 2027-03-04, to: soon}", "`soon` is not a date"),
        ("Start 2027,Stop 2027\n2027-03-04,2027-03-08", "could be two days or a range"),
        ("2027-12-24..26", "not a whole date"),
        ("13/01/2027\n01/13/2027\n03/04/2027", "line 3: `03/04/2027` could be day first"),
        ("Date,Name\n46450,Audit", "format the column as dates"),
        ("- {from: 2027-03-04, untill: 2027-03-08}", "could be two days or a range"),
        ("- 2027-03-04\n- {name: Easter}", "line 2: `Easter` has no date"),
        ("<html>2027-03-04</html>", "web page"),
        ("BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY=x\nEND:VEVENT\nEND:VCALENDAR", "line 3: "),
        ("Dates\n", "there is no date"),
    ] {
        let error = days(text).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    let error = days("24/12/2027\n03/04/2027\nEaster").unwrap_err();
    assert_eq!(error, "line 3: `Easter` has no date such as 2027-12-24");
}

#[test]
fn a_footer_or_a_heading_is_left_out_with_a_warning() {
    for (more, lines) in [
        (";\nFonte: exemplo;", vec![4]),
        ("Fonte: exemplo;\nPrefeitura", vec![3, 4]),
        ("Total;45000", vec![3]),
        ("Fim da lista\nFonte;Prefeitura", vec![3, 4]),
        ("Atualizado em 02/01/2027", vec![3]),
        ("* Subject to change", vec![3]),
        ("Last updated;02/01/2027", vec![3]),
        ("Generated on 2027-01-02 by HR", vec![3]),
        ("\nRegional\nData;Feriado", vec![4]),
    ] {
        let text = format!("Data;Feriado\n15/03/2027;Festa\n{more}");
        let expected = ("27-03-15 Festa".to_owned(), lines);
        assert_eq!(read(&text, CalendarOptions::default()), Ok(expected), "{more}");
    }
}

#[test]
fn a_column_for_each_year_holds_days_and_no_range() {
    for text in [
        "Holiday,2027,2028\nFounders,03/15/2027,03/01/2028",
        "Holiday,This year,Next year\nFounders,03/15/2027,03/01/2028",
        "- 2027-03-15: Founders\n- 2028-03-01: Founders",
        "Holiday;Date 2027;Date 2028\nFounders;15.3.;1.3.",
        "Holiday,2027,2028,2029\nFounders,\"Monday, March 15\",March 1 (observed),—",
        r#"{"2027": ["2027-03-15 Founders"], "2028": ["2028-03-01 Founders"]}"#,
    ] {
        assert_eq!(days(text).as_deref(), Ok("27-03-15 Founders, 28-03-01 Founders"), "{text}");
    }
}

#[test]
fn of_several_divisions_the_user_picks_one() {
    let division = |name: &str, day: u8| {
        format!(
            r#""{name}": {{"division": "{name}", "events": [{{"title": "Founders", "date": "2027-03-0{day}", "notes": "", "bunting": true}}]}}"#
        )
    };
    let (north, south) = (division("north", 1), division("south", 2));
    let both = format!("{{{north}, {south}}}");
    let pick = |text: &str, name| read(text, CalendarOptions { division: Some(name), zone: None });
    assert_eq!(days(&format!("{{{north}}}")).unwrap(), "27-03-01 Founders");
    assert!(days(&both).unwrap_err().contains("2 divisions: north, south; choose one"));
    assert_eq!(pick(&both, "South"), Ok(("27-03-02 Founders".into(), vec![])));
    let listed =
        r#"[{"id": "n", "days": ["2027-03-01 A"]}, {"id": "s", "days": ["2027-03-02 B"]}]"#;
    assert_eq!(pick(listed, "s").unwrap().0, "27-03-02 B");
    assert!(pick(&both, "suoth").unwrap_err().contains("did you mean `south`?"));
    assert_eq!(pick(&format!("{{{north}}}"), "south").unwrap().1, [1]);
}

#[test]
fn a_time_in_utc_gets_its_date_in_the_given_zone() {
    let zone = sexton_time::zone("Europe/Helsinki").unwrap();
    let options = CalendarOptions { zone: Some(&zone), division: None };
    let text =
        r#"["2027-03-03T22:00:00.000Z A", "2027-03-08T00:00:00Z B", "2027-03-10T23:00-08:00 C"]"#;
    assert_eq!(read(text, options).unwrap().0, "27-03-04 A, 27-03-08 B, 27-03-10 C");
}

#[test]
fn an_ics_line_may_be_folded_inside_a_character() {
    assert_eq!(decode_calendar(b"SUMMARY:\xe2\r\n \x82\xac5").unwrap(), "SUMMARY:€\r\n 5");
}

#[test]
fn a_first_row_without_a_date_is_not_taken_for_the_header() {
    let text = "Name,From,To\nEaster,,\nAudit,2027-03-01,2027-03-02";
    let expected = ("27-03-01 Audit, 27-03-02 Audit".to_owned(), vec![2]);
    assert_eq!(read(text, CalendarOptions::default()), Ok(expected));
}

#[test]
fn only_an_empty_list_makes_an_empty_calendar() {
    assert_eq!(days("[]\n").as_deref(), Ok(""));
    assert!(days(r#"{"error": "not found"}"#).unwrap_err().contains("there is no date"));
}

#[test]
fn part_of_a_day_is_never_silently_a_closed_day() {
    let with =
        |line: &str| read(&format!("2027-11-25 Thanksgiving\n{line}"), CalendarOptions::default());
    for line in [
        "2027-11-26 14:00 early close",
        "2027-11-26 Closes at 1 pm",
        "2027-11-26,13:00,Half-day",
        "26 Nov 2027 Early closing (13:00)",
    ] {
        let error = with(line).unwrap_err();
        assert!(error.contains("only part of a day"), "{line}: {error}");
    }
    for line in ["2027-11-26 14:00 Party", "2027-11-26 Half day", "2027-11-26,Black Friday,13:00"] {
        assert_eq!(with(line).unwrap().1, [2], "{line}");
    }
}
