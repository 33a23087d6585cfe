use sexton_workflow::{read_calendar, yaml};

fn days(text: &str) -> Result<String, String> {
    let text = yaml::decode(text.as_bytes()).unwrap();
    let calendar = read_calendar("plant", &text, None).map_err(|problems| problems.to_string())?;
    let days = calendar.days().map(|(date, name)| format!("{} {name}", date.strftime("%y-%m-%d")));
    Ok(days.collect::<Vec<_>>().join(", "))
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
        ("Dates\n", "there is no date"),
    ] {
        let error = days(text).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    let error = days("24/12/2027\n03/04/2027\nEaster").unwrap_err();
    assert_eq!(error, "line 3: `Easter` has no date such as 2027-12-24");
}
